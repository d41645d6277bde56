"""Runs the calls of one reply, and sees that each gets exactly one saved result, whatever happens."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from tui_agent.agent.agent import Agent
from tui_agent.agent.invocation import Invocation, Result
from tui_agent.protocol.display import ToolRow
from tui_agent.protocol.events import CallDenied, MessageSaved
from tui_agent.protocol.messages import Message, ToolCall, ToolResult
from tui_agent.store.transcript import new_block_id

REPEAT_LIMIT = 3
NOT_STARTED = "This call never started, because the turn ended first."
OUTCOME_UNKNOWN = "The app closed while this call ran, so its outcome is unknown. Check before you repeat it."
_OPEN_CALLS = "open_calls"


def expect_results(agent: Agent, calls: Sequence[ToolCall]) -> None:
    """Records, with the reply, the row that each call will have. After a crash, the rows tell which calls began."""
    agent.state.set(_OPEN_CALLS, {new_block_id(): call.id for call in calls})


def settle_open_calls(agent: Agent) -> None:
    """Answers the calls that Esc or a crash left without a result. None is run again."""
    for row_id, call_id in agent.state.get(_OPEN_CALLS, {}).items():
        row = agent.transcript.find(row_id)
        began = isinstance(row, ToolRow) and row.outcome == "running"
        if isinstance(row, ToolRow):
            row = replace(row, outcome="interrupted", summary="outcome unknown" if began else "not started")
        result = ToolResult(call_id, OUTCOME_UNKNOWN if began else NOT_STARTED, is_error=True)
        _save_result(agent, row_id, row if isinstance(row, ToolRow) else None, result)


async def run_for_user(agent: Agent, tool: str, arguments: dict[str, Any], intro: str) -> None:
    """Runs a call that the user made, between turns. The model hears of it with its next request."""
    row_id = new_block_id()

    def save(result: Result) -> None:
        with agent.services.store.transaction():
            agent.transcript.show(result.row)
            agent.inbox.post(f"{intro}\n{result.text}")
            agent.state.set(_OPEN_CALLS, {})

    # No call of the model's has this id, so a result that a crash leaves for it is never sent.
    agent.state.set(_OPEN_CALLS, {row_id: row_id})
    await Invocation(agent, ToolCall(row_id, tool, arguments), row_id, by_user=True).run(save)


def _save_result(agent: Agent, row_id: str, row: ToolRow | None, result: ToolResult) -> None:
    message = Message("user", (result,))
    with agent.services.store.transaction():
        agent.history.append(message)
        if row:
            agent.transcript.show(row)
        still_open = {key: value for key, value in agent.state.get(_OPEN_CALLS).items() if key != row_id}
        agent.state.set(_OPEN_CALLS, still_open)
    agent.emit(MessageSaved(agent.id, message))


class CallRunner:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._failures: dict[str, int] = {}

    async def run(self, calls: Sequence[ToolCall]) -> None:
        """Neighbours that only read run together; the rest run in order."""
        agent = self._agent
        rows = agent.state.get(_OPEN_CALLS, {})
        invocations = [Invocation(agent, call, row) for call, row in zip(calls, rows, strict=True)]
        for together, group in groupby(invocations, key=Invocation.runs_alongside):
            if together:
                await self._run_together(list(group))
            else:
                for invocation in group:
                    await self._run_one(invocation)

    async def _run_together(self, invocations: list[Invocation]) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for invocation in invocations:
                    tasks.create_task(self._run_one(invocation))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _run_one(self, invocation: Invocation) -> None:
        def save(result: Result) -> None:
            call = invocation.call
            text = result.text + self._repeat_warning(call, result)
            _save_result(self._agent, result.row.id, result.row, ToolResult(call.id, text, result.row.outcome != "ok"))
            if result.row.outcome == "denied":
                self._agent.emit(CallDenied(self._agent.id, call))

        await invocation.run(save)

    def _repeat_warning(self, call: ToolCall, result: Result) -> str:
        if result.row.outcome == "ok":
            # A failing test run between edits is progress, not a loop.
            self._failures.clear()
            return ""
        key = json.dumps([call.name, call.input], sort_keys=True)
        count = self._failures[key] = self._failures.get(key, 0) + 1
        if count < REPEAT_LIMIT:
            return ""
        return f"\n\nThis same call has now failed {count} times in a row. Try another approach, or ask the user."
