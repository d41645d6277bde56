"""One tool call from its arguments to its result: checked, guarded, consented to, run and bounded."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tui_agent.agent.agent import Agent
from tui_agent.agent.consent import announcing_denial, obtain_consent, verdict_on
from tui_agent.agent.ending import TurnStopped
from tui_agent.agent.feature import PendingCall
from tui_agent.agent.repair import repaired, tool_meant
from tui_agent.agent.tool import (
    MAX_OUTPUT_CHARS,
    AnyTool,
    Arguments,
    Running,
    ToolDenied,
    ToolError,
    ToolOutput,
    UserRefused,
)
from tui_agent.protocol.access import Edits, Fetches, Reads, Runs
from tui_agent.protocol.display import Activity, Outcome, ToolRow
from tui_agent.protocol.events import BlockGrew
from tui_agent.protocol.messages import Image, ToolCall

Guard = Callable[[Agent, PendingCall], Awaitable[None]]

LIVE_TAIL_CHARS = 8_000
PREVIEW_CHARS = 2_000
_ACTIVITIES: dict[type, Activity] = {Reads: "read", Edits: "edit", Runs: "run", Fetches: "fetch"}
FAULTS = {
    "cut": "This call was cut off at the output limit and did not run. Send it again in smaller pieces.",
    "malformed": "This call's arguments were not a valid JSON object, so it did not run. Send it again.",
}


@dataclass(frozen=True, slots=True)
class Result:
    row: ToolRow
    text: str
    """For the model."""
    images: tuple[Image, ...] = ()
    may_repeat: bool = False


class Invocation:
    def __init__(
        self, agent: Agent, call: ToolCall, row_id: str, *, by_user: bool = False, tool: AnyTool | None = None
    ) -> None:
        """`tool` stands in for the agent's own of that name."""
        self.call = call
        self._tool = tool
        self._agent = agent
        self._row = ToolRow(row_id, call.name, "", "waiting", unfolded=by_user, call=call.id)
        self._by_user = by_user
        self._started: float | None = None
        self._live_tail = ""
        self._skipped = False
        self.was_refused = False

    def skip(self) -> None:
        self._skipped = True

    def runs_alongside(self) -> bool:
        try:
            pending = self._parse()
        except (ToolError, OSError, ValueError, RecursionError):
            return False
        return pending.definition.runs_alongside(pending.args)

    async def run(self, on_result: Callable[[Result], None]) -> None:
        """`on_result` is called exactly once, also when the call is cancelled."""
        output: ToolOutput | None = None
        try:
            pending = await self._admit()
            output = await self._execute(pending.definition, pending.args)
            for feature in reversed(self._agent.services.features):
                output = await feature.after_tool(self._agent, pending, output)
        except ToolDenied as error:
            self.was_refused = isinstance(error, UserRefused)
            result = self._result(ToolOutput(str(error)), "denied")
            on_result(replace(result, row=replace(result.row, text=error.shown or result.text)))
        except ToolError as error:
            on_result(self._result(ToolOutput(str(error)), "failed"))
        except (asyncio.CancelledError, TurnStopped):
            on_result(self._result(output) if output else self._interrupted())
            raise
        else:
            on_result(self._result(output))

    def _parse(self) -> PendingCall:
        call, agent = self.call, self._agent
        if call.fault:
            raise ToolError(FAULTS[call.fault])
        if (tool := tool_meant(call.name, agent.tools)) is None:
            raise ToolError(f"There is no tool named {call.name!r}. Use one of: {', '.join(agent.tools)}.")
        tool = self._tool or tool
        tool, input = tool.redirect(repaired(tool, call.input, agent), agent)
        self._row = replace(self._row, tool=tool.name)
        return PendingCall(call.id, agent, tool, input, by_user=self._by_user)

    async def _admit(self) -> PendingCall:
        agent = self._agent
        self._row = replace(self._row, subject=json.dumps(self.call.input, ensure_ascii=False)[:200])
        try:
            pending = self._parse()
            self._describe(pending)
            if self._skipped:
                raise ToolDenied(
                    "Not run, because the user refused an earlier call in this reply.",
                    shown="Not run, because you refused an earlier call.",
                )
            with announcing_denial(pending):
                await self._guard(pending, (feature.before_tool for feature in agent.services.features))
                if (action := verdict_on(pending).action) == "allow":
                    return pending
                if action == "ask":
                    await self._guard(pending, (feature.before_asking for feature in agent.services.features))
                await obtain_consent(pending, lambda: self._show(outcome="waiting"))
        except (OSError, ValueError, RecursionError) as error:
            raise ToolError(f"The call could not be checked, so it did not run: {error}") from error
        return pending

    async def _guard(self, pending: PendingCall, guards: Iterable[Guard]) -> None:
        try:
            for guard in guards:
                await guard(self._agent, pending)
        finally:
            # A guard may have replaced the input.
            self._describe(pending)

    def _describe(self, pending: PendingCall) -> None:
        access = pending.access
        activity = (
            "search" if isinstance(access, Reads) and access.is_search else _ACTIVITIES.get(type(access), "other")
        )
        path = str(access.path) if isinstance(access, Reads | Edits) else ""
        self._row = replace(self._row, subject=pending.subject, activity=activity, path=path)

    async def _execute(self, tool: AnyTool, args: Arguments) -> ToolOutput:
        agent = self._agent
        # Saved before the tool starts, so that a resume can tell what may have run.
        self._show(outcome="running")
        agent.report(activity=f"Running {tool.name}")
        self._started = time.monotonic()
        running = Running(
            self._row.id,
            agent,
            lambda path: agent.services.gate.may_read(path, agent.mode, agent.workspace),
            self._show_output,
            lambda summary, child: self._show(summary=summary, child=child),
            by_user=self._by_user,
        )
        try:
            return await tool.run(args, running)
        except (ToolDenied, TurnStopped):
            raise
        except ToolError as error:
            return ToolOutput(str(error), failed=True)
        except Exception as error:
            logging.getLogger(__name__).exception("%s crashed", tool.name)
            return ToolOutput(f"{tool.name} failed: {type(error).__name__}: {error}", failed=True)

    def _show(self, **changes: Any) -> None:
        self._row = replace(self._row, text=self._live_tail, **changes)
        self._agent.transcript.show(self._row)

    def _show_output(self, text: str) -> None:
        self._live_tail = (self._live_tail + text)[-LIVE_TAIL_CHARS:]
        self._agent.emit(BlockGrew(self._agent.id, self._row.id, text))

    def _interrupted(self) -> Result:
        if self._started is None:
            return self._result(ToolOutput("Interrupted before this call started.", "not started"), "interrupted")
        text = f"{self._live_tail}\nInterrupted by the user while it ran; it may have had some effect.".lstrip()
        result = self._result(ToolOutput(text, self._row.summary), "interrupted")
        return replace(result, row=replace(result.row, text=self._live_tail))

    def _result(self, output: ToolOutput, outcome: Outcome | None = None) -> Result:
        text = _bounded(output.text, self._agent.workspace.output_dir / f"{self._row.id}.txt")
        row = replace(
            self._row,
            outcome=outcome or ("failed" if output.failed else "ok"),
            summary=output.summary,
            seconds=None if self._started is None else time.monotonic() - self._started,
            text=text,
            diff=output.diff,
        )
        return Result(row, text, () if output.failed else output.images, output.may_repeat)


def _bounded(text: str, file: Path) -> str:
    """The text itself or, past the limit, its head and tail and where the whole of it is."""
    if len(text) <= MAX_OUTPUT_CHARS:
        return text
    half = PREVIEW_CHARS // 2
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode(errors="replace"))
        where = f"The whole output is in {file}; use read_file or grep on it."
    except OSError as error:
        where = f"It could not be saved: {error.strerror}."
    return f"{text[:half]}\n[{len(text) - PREVIEW_CHARS:,} characters left out. {where}]\n{text[-half:]}"
