"""One compaction. The history is untouched until the last step, so Esc, a crash or a failure loses nothing."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from tui_agent.agent.agent import Agent
from tui_agent.agent.prompt import build_prompt
from tui_agent.agent.request import without_thinking
from tui_agent.features.compaction import shorten
from tui_agent.features.compaction.archive import Archive
from tui_agent.features.compaction.sizes import (
    Budget,
    density,
    last_reply,
    measure,
    part_size,
    prompt_of,
    prompt_size,
    size,
)
from tui_agent.features.compaction.summary import NoSummary, Summariser
from tui_agent.protocol.display import Level
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.messages import Message

Cause = Literal["command", "tool", "pressure", "refusal"]
LAST_RESORT_AT = 0.95
_NO_THINKING = "only thinking could be dropped"


@dataclass(frozen=True, slots=True)
class _Draft:
    messages: list[Message]
    how: str
    level: Level = "info"


async def compact(agent: Agent, cause: Cause, focus: str = "") -> None:
    """Raises `UserError`, with the history as it was, if it cannot be shortened."""
    features, activity = agent.services.features, agent.status.activity
    agent.report(activity="Compacting")
    try:
        for feature in features:
            await feature.before_compaction(agent, "manual" if cause == "command" else "auto")
        await _Attempt(agent, cause, focus).run()
    except UserError as error:
        raise UserError(f"Not compacted: {error}") from error
    except OSError as error:
        raise UserError(f"Not compacted: the older text could not be saved ({error.strerror}).") from error
    finally:
        agent.report(activity=activity, retry_at=None)
    for feature in features:
        await feature.after_compaction(agent)


class _Attempt:
    def __init__(self, agent: Agent, cause: Cause, focus: str) -> None:
        self._agent = agent
        self._focus = focus
        self._archive = Archive(agent.workspace.output_dir)
        self._before = measure(agent)
        self._asked_for = cause in ("command", "tool")
        self._cannot_wait = cause == "refusal" or (cause == "pressure" and self._before > agent.window * LAST_RESORT_AT)
        self._prompt = build_prompt(agent)
        carried = (feature.carry_over(agent) for feature in agent.services.features)
        self._carried = [shorten.tagged(shorten.CARRIED_TAG, text) for text in carried if text]
        # A refusal proves that the window is smaller than the request, whatever the figures say.
        window = min(agent.window, self._before) if cause == "refusal" else agent.window
        self._budget = Budget(int(window / density(agent)), prompt_size(self._prompt) + size(self._carried))

    async def run(self) -> None:
        agent = self._agent
        draft = await self._draft()
        messages = [*self._carried, *draft.messages]
        needed = prompt_size(self._prompt) + size(messages)
        saved = prompt_size(prompt_of(agent)) + size(agent.history.messages) - needed
        if saved <= 0:
            raise UserError("there is too little that can be shortened.")
        after = min(round(needed * density(agent)), self._before - saved // 2)
        if after > agent.window:
            raise UserError(f"even at its shortest it takes about {after:,} tokens, and {agent.window:,} fit.")
        with agent.services.store.transaction():
            agent.history.start_epoch(self._prompt, messages)
            agent.transcript.notice(f"Compacted from {self._before:,} to {after:,} tokens: {draft.how}.", draft.level)
        agent.history_was_cut()
        agent.report(context_used=after / agent.window)

    async def _draft(self) -> _Draft:
        """The mildest measure that frees enough."""
        budget, history = self._budget, without_thinking(self._agent.history.messages)
        start = shorten.newest_rounds_start(history, min(budget.newest_rounds, size(history) // 4))
        old, new = history[:start], history[start:]
        if budget.fixed + sum(map(part_size, shorten.prompts_in(new)[-1:])) > self._agent.window:
            raise UserError("the newest prompt and the instructions alone fill the window.")
        moved = await asyncio.to_thread(shorten.with_pointers, old, self._archive)
        pointers = await self._joined(moved, new, "old results were moved to files" if moved != old else _NO_THINKING)
        if last_reply(old) is None or (not self._asked_for and size(pointers.messages) <= budget.room // 2):
            return pointers
        if not self._asked_for and size(moved) <= budget.room // 5:
            # The newest round is what fills the window, and a summary would not touch it.
            return pointers
        try:
            summary = await Summariser(self._agent, budget, self._focus).summarise(moved)
        except NoSummary as why:
            if not self._asked_for and size(pointers.messages) <= budget.room * 3 // 4:
                return _Draft(pointers.messages, f"{pointers.how}, but there is no summary ({why})", "warning")
            if not self._cannot_wait:
                raise UserError(f"there is no summary ({why}). The conversation is unchanged.") from why
            how = f"older messages were moved to a file without a summary ({why})"
            return await self._replacing(old, new, self._without_summary(old), how, "warning")
        return await self._replacing(old, new, summary, "older messages were summarised")

    def _without_summary(self, old: list[Message]) -> str:
        earlier = "".join(each.text for each in old if shorten.has_tag(each, shorten.SUMMARY_TAG))
        text = "No summary could be made of the latest work. Check what is done before you repeat anything."
        if earlier:
            inner = earlier.partition("\n")[2].rpartition("\n")[0]
            text += f" Before that:\n{self._archive.excerpt(inner, self._budget.summary)}"
        return text

    async def _replacing(
        self, old: list[Message], new: list[Message], summary: str, how: str, level: Level = "info"
    ) -> _Draft:
        def opening() -> list[Message]:
            record = self._archive.save(shorten.as_text(old))
            intro = f"Above are earlier prompts, some long since done. The rest was moved to {record}. In short:"
            prompts = shorten.kept_prompts(old, new, self._budget, self._archive)
            return [*prompts, shorten.tagged(shorten.SUMMARY_TAG, f"{intro}\n{summary}")]

        return await self._joined(await asyncio.to_thread(opening), new, how, level)

    async def _joined(self, old: list[Message], new: list[Message], how: str, level: Level = "info") -> _Draft:
        """The newest rounds are cut only if they are too long in themselves, as after a change to a smaller window."""
        room = self._budget.room
        old, new = ([each for each in part if not shorten.has_tag(each, shorten.CARRIED_TAG)] for part in (old, new))
        fitted = await asyncio.to_thread(
            shorten.squeezed, new, max(room * 3 // 4 - size(old), room // 2), self._archive
        )
        if fitted != new:
            cut = "the newest messages were cut, and point to their full text"
            how = cut if how == _NO_THINKING else f"{how}; {cut}"
        return _Draft([*old, *fitted], how, level)
