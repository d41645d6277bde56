"""The questions that come before a lane is made or landed. Each is asked as seldom as it can be."""

import asyncio
from typing import Any

from tui_agent.agent.agent import Agent
from tui_agent.agent.context import Context
from tui_agent.config.saving import save_lane_settings
from tui_agent.parallel.lanes import setup
from tui_agent.parallel.lanes.repository import Repository
from tui_agent.protocol.decisions import Choice, Option
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.events import Toast
from tui_agent.protocol.terms import Term, TermsAsk
from tui_agent.system.threads import in_thread

WITHOUT, COMMIT_FIRST = Option("without", "Go on without them"), Option("commit", "Commit them first")
_LISTED_FILES = 15


class LaneDeclined(UserError):
    """The user backed out of making a lane."""


async def choose(agent: Agent, question: Choice) -> Option | None:
    """None if the user dismissed it, or nobody is there."""
    answer = await agent.services.user.ask(agent, question)
    chosen = answer.text if answer and answer.choice == "yes" else None
    return next((each for each in question.options if each.id == chosen), None)


class Offers:
    def __init__(self, context: Context, repository: Repository) -> None:
        self._context = context
        self._repository = repository
        self._one_question = asyncio.Lock()
        self._passed_over: set[str] = set()
        self._accepted_as_missing: tuple[str, ...] = ()

    async def commit_first(self, agent: Agent, name: str) -> bool:
        """Whether the checkout's changes were committed, so that the new lane has them."""
        lanes = self._repository.registry
        if self._is_unattended(agent):
            return False
        files = await lanes.uncommitted()
        if set(files) <= set(self._accepted_as_missing):
            return False
        more = [f"and {len(files) - _LISTED_FILES:,} more"] if len(files) > _LISTED_FILES else []
        listed = "\n".join(f"  {line}" for line in (*files[:_LISTED_FILES], *more))
        detail = f"The lane {name} starts from the last commit, so it would lack your changes to:\n\n{listed}"
        answer = await choose(agent, Choice("The checkout has uncommitted changes", detail, (WITHOUT, COMMIT_FIRST)))
        if answer is None:
            raise LaneDeclined(f"The lane {name} was not made.")
        if answer == WITHOUT:
            self._accepted_as_missing = files
            return False
        await lanes.commit_checkout(f"Save work before the lane {name}")
        return True

    async def settings(self, agent: Agent, *keys: str) -> None:
        """One dialog for those that no file sets. What is unticked is saved as off, so it is not offered again."""
        if self._is_unattended(agent):
            return
        async with self._one_question:
            wanted = [key for key in keys if not self._repository.is_set(key) and key not in self._passed_over]
            if not (terms := [term for key in wanted if (term := await self._suggest(key))]):
                return
            detail = "Your answers are saved under `lanes` in `.tui-agent/settings.local.json`."
            answer = await agent.services.user.ask(agent, TermsAsk("Set up lanes here?", tuple(terms), detail))
            if answer is None or answer.choice == "no":
                self._passed_over.update(wanted)
                return
            chosen: dict[str, Any] = {each.name: each.text.strip() if each.ticked else "" for each in answer.terms}
            if "copy" in chosen:
                chosen["copy"] = [line.strip() for line in chosen["copy"].splitlines() if line.strip()]
            self._repository.use_settings(chosen)
            try:
                with self._context.saved_answers.saving():
                    await in_thread(save_lane_settings, self._context.project.root, chosen)
            except UserError as error:
                agent.emit(Toast(f"The answers hold for this run only. {error}", "warning"))

    async def _suggest(self, key: str) -> Term | None:
        lanes, checkout = self._repository.registry, self._repository.checkout
        text: str | None
        if key == "copy":
            included = await in_thread(setup.files_to_copy, checkout, ())
            files = await in_thread(setup.local_env_files, checkout)
            label = "Copy these ignored files into each new lane"
            text = "\n".join(f"/{path}" for path in files if path not in included)
        elif key == "setup":
            label, text = "Run this in each new lane", await lanes.suggest_setup()
        else:
            found = await lanes.suggest_check()
            label, text = "Land only what passes this check", found.command if found else None
        return Term(key, label, text, ticked=True, multiline=key == "copy") if text else None

    def _is_unattended(self, agent: Agent) -> bool:
        return self._context.options.headless or agent.kind != "lead"
