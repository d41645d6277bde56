"""Runs the job's check on its base, beside the first tasks, so that the user knows whether they can leave."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from tui_agent.agent.agent import Agent
from tui_agent.agent.context import Context, IfClosed
from tui_agent.parallel.lanes.repository import Repository
from tui_agent.parallel.team.job import CurrentJob
from tui_agent.parallel.team.terms_dialog import BadTerm
from tui_agent.parallel.terms import Terms
from tui_agent.protocol.access import Runs
from tui_agent.protocol.review import CheckState

if TYPE_CHECKING:
    from tui_agent.parallel.landing.outcomes import Trial

_QUOTED_CHARS = 1_500
_STATES: dict[str, CheckState] = {"passed": "passed", "fails": "failed", "cannot start": "lost"}
_CLOSING: dict[IfClosed, str] = {
    "goes on": "You may close the terminal.",
    "stops unless detached": "Closing the terminal stops it, unless you /detach first.",
    "stops": "Keep this window open: closing it stops the team.",
}


class TrialRun:
    def __init__(
        self,
        lead: Agent,
        context: Context,
        repository: Repository,
        job: CurrentJob,
        mend: Callable[[BadTerm], Awaitable[None]],
        on_pass: Callable[[], object],
        unapproved_agents: Callable[[], list[str]],
    ) -> None:
        self._lead = lead
        self._context = context
        self._repository = repository
        self._job = job
        self._mend = mend
        self._on_pass = on_pass
        self._unapproved_agents = unapproved_agents
        self._tried: tuple[object, ...] | None = None
        self._running: asyncio.Task[Trial] | None = None
        self.state: CheckState | None = None

    def start(self) -> None:
        """Does nothing for terms whose check has run already. With no screen, nobody waits to hear the result."""
        terms, record = self._job.terms, self._job.record
        if not (terms and record and terms.base) or self._context.options.headless:
            return
        if (tried := (record.id, terms.base, terms.check, terms.setup, terms.copy, terms.copies)) != self._tried:
            self.stop()
            is_retry = self.state == "lost"
            self._tried, self.state = tried, "running" if terms.check else None
            if terms.check:
                self._context.host.detach(self._run(terms, is_retry))

    def stop(self) -> None:
        if self._running:
            self._running.cancel()

    def note_landing(self) -> None:
        """The base has just passed the check, whatever the trial found earlier."""
        if self.state in ("failed", "lost"):
            self.state = "passed"
            self._repository.changed(None)

    async def _run(self, terms: Terms, is_retry: bool) -> None:
        lander, copy = self._repository.finisher.lander, terms.copy if terms.copies else ()
        self._running = asyncio.create_task(lander.trial(terms.base, terms.check, setup=terms.setup, copy=copy))
        trial = await self._running
        self.state = _STATES[trial.verdict]
        self._repository.changed(None)
        place = f"checkout{trial.run.place}" if trial.run and trial.run.where else "lane"
        notice, where = self._lead.transcript.notice, f"on {terms.base}, in a fresh {place}"
        if trial.verdict == "passed":
            closing = _CLOSING[self._context.host.if_closed()]
            notice(f"Trial run: `{terms.check}` passes {where}. {self._outlook(terms)} {closing}")
            if is_retry:
                self._on_pass()
        elif trial.verdict == "fails":
            news = f"Trial run: `{terms.check}` runs, but already fails {where}. Work lands once it passes."
            notice(f"{news} The team goes on.\n{_end_of(trial)}".strip(), "warning")
            self._lead.inbox.remind(f"{news}\n{_end_of(trial)}".strip())
        elif self._job.terms:
            self._job.pause()
            self._tried = None  # The cause may lie outside the terms, as with a runner that is down.
            said = output if trial.why in (output := _end_of(trial)) else f"{trial.why}\n{output}"
            notice(f"Trial run: the check cannot start {where}.\n{said}".strip(), "error")
            is_setup = trial.run is not None and trial.run.command != terms.check
            # A tool that is missing on a runner is often there on this machine.
            there = f"On {trial.run.where}: " if trial.run and trial.run.where and not is_setup else ""
            await self._mend(BadTerm("setup" if is_setup else "check", there + trial.why))

    def _outlook(self, terms: Terms) -> str:
        is_bypassed = self._lead.mode == "bypassPermissions"
        if not (is_bypassed or terms.edits):
            return "Teammates will ask you before they edit."
        if not (is_bypassed or terms.sandbox or (terms.runs_commands and terms.commands)):
            return "Teammates will ask you before they run a command."
        if not (is_bypassed or self._context.spawner.sandbox or self._may_run(terms.check)):
            return "Teammates will ask you before they run it, unless you add it to Commands in /team terms."
        if not is_bypassed and self._context.spawner.sandbox and self._repository.registry.settings.runner:
            return "The runner is outside the sandbox, so a teammate's run_check will ask you."
        if not is_bypassed and terms.landing == "ask":
            return "Each landing will ask you."
        team = (each for each in self._context.host.agents() if each.conversation == self._lead.conversation)
        if any(each.status.state == "asks" for each in team):
            return "Answer the question that is waiting before you leave."
        if not is_bypassed and (names := self._unapproved_agents()):
            return f"You will be asked whether {', '.join(names)} may work on this job."
        if terms.landing == "review":
            return "It is safe to leave; checked tasks will wait for your review."
        return "It is safe to leave the team to its work."

    def _may_run(self, check: str) -> bool:
        """The granted commands come from the check that was offered, which the user may have replaced."""
        gate, granted = self._lead.services.gate, self._job.granted_rules()
        return gate.judge("bash", Runs(check), "auto", self._lead.workspace, granted).action == "allow"


def _end_of(trial: Trial) -> str:
    return "\n".join(trial.run.output[-_QUOTED_CHARS:].strip().splitlines()[-8:]) if trial.run else ""
