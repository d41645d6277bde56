"""One prompt to another agent, until it ends its turn or is broken off."""

import asyncio
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from acp import schema
from pydantic import ValidationError

from tui_agent.agent.agent import Agent
from tui_agent.agent.consent import announcing_denial, obtain_consent, verdict_on
from tui_agent.agent.ending import TurnStopped
from tui_agent.agent.feature import Feature, PendingCall
from tui_agent.agent.invocation import Guard
from tui_agent.agent.tool import ToolDenied, ToolError
from tui_agent.parallel.outside.calls import Call
from tui_agent.parallel.outside.link import AgentFailed
from tui_agent.parallel.outside.session import Session
from tui_agent.parallel.outside.state import HEARD
from tui_agent.parallel.outside.view import View
from tui_agent.protocol.access import Runs
from tui_agent.protocol.messages import Message, Text

CANCEL_SECONDS = 5.0
PLAN_MODE_POLL_SECONDS = 0.2
_CANCELLED = {"outcome": {"outcome": "cancelled"}}


def _now() -> float:
    return asyncio.get_running_loop().time()


class Exchange:
    def __init__(
        self,
        agent: Agent,
        session: Session,
        features: Sequence[Feature],
        must_break_off: Callable[[], bool],
        allows_commands: Callable[[], bool],
    ) -> None:
        """`must_break_off` is asked after each step, and may raise."""
        self.denials = 0
        self.is_broken_off = False
        self._agent = agent
        self._session = session
        self._link = session.link
        self._features = features
        self._must_break_off = must_break_off
        self._allows_commands = allows_commands
        self._stopped: TurnStopped | None = None
        """By a guard, while it judged a request."""
        self._ended: list[Call] = []
        self._stirred = asyncio.Event()
        self._view = View(agent, self._note_end)
        self._requests: set[asyncio.Task[None]] = set()
        self._one_request = asyncio.Lock()
        self._last_heard = _now()
        self._told = len(agent.history.messages)

    @property
    def answer(self) -> str:
        return self._view.answer

    async def run(self) -> str:
        """Returns its reason for stopping. When this returns or raises, the agent has stopped or has a fault."""
        agent, session, link, started = self._agent, self._session, self._link, _now()
        prompt = {"sessionId": session.id, "prompt": session.unheard()}
        session.meter.begin_prompt()
        agent.report(activity="Thinking")
        link.listener, response = self._hear, None
        reply = asyncio.create_task(link.request("session/prompt", prompt, schema.PromptResponse))
        reply.add_done_callback(lambda _: self._stirred.set())
        try:
            try:
                await self._follow(reply)
            finally:
                await self._stop(reply)
            if self.is_broken_off and link.fault.done():
                return "cancelled"
            response = await reply
            agent.state.set(HEARD, self._told)
            return response.stop_reason
        finally:
            link.listener = None
            reply.cancel()
            self._view.close()
            if self.answer:
                agent.history.append(Message("assistant", (Text(self.answer),)))
            session.meter.end_prompt(response.usage if response else None, _now() - started)

    async def _follow(self, reply: asyncio.Task[schema.PromptResponse]) -> None:
        silence = self._session.permit.program.silence_seconds
        while self._stopped or self._ended or not reply.done():
            if self._stopped:
                raise self._stopped
            if self._ended:
                await self._tell_features(self._ended.pop(0))
                is_step_over = not (self._ended or self._view.has_open_calls or reply.done())
                if is_step_over and self._must_break_off():
                    self.is_broken_off = True
                    return
                continue
            # Not only between steps, since one call, such as for its own subagent, may stay open all along.
            if self._agent.mode == "plan":
                self.is_broken_off = True
                return
            left = silence if self._requests else self._last_heard + silence - _now()
            if left <= 0:
                self._link.fail(why := f"{self._link.name} said nothing for {silence:g} s, so it was stopped.")
                raise AgentFailed(why)
            self._stirred.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, PLAN_MODE_POLL_SECONDS)):
                    await self._stirred.wait()

    async def _stop(self, reply: asyncio.Task[schema.PromptResponse]) -> None:
        link = self._link
        try:
            for request in self._requests:
                request.cancel()
            if not (reply.done() or link.fault.done() or self._agent.is_closing):
                self.is_broken_off = self._view.is_cancelled = True
                await link.notify("session/cancel", {"sessionId": self._session.id})
                await asyncio.wait([reply], timeout=CANCEL_SECONDS)
        finally:
            if not reply.done():
                link.fail(f"{link.name} did not stop when it was told to.")
            elif not reply.cancelled():
                reply.exception()  # It may never be awaited.

    async def _tell_features(self, call: Call) -> None:
        for pending in call.pending() if call.outcome in ("ok", "failed") else ():
            for feature in reversed(self._features):
                await feature.after_tool(self._agent, pending, call.output)

    def _note_end(self, call: Call) -> None:
        self._ended.append(call)
        self._stirred.set()

    async def _hear(self, method: str, params: Any) -> object:
        if method == "session/request_permission":
            return await self._answer(schema.RequestPermissionRequest.model_validate(params))
        try:
            notification = schema.SessionNotification.model_validate(params)
        except ValidationError:
            return None  # It may be of a later version.
        if notification.session_id != self._session.id:
            return None
        match update := notification.update:
            case schema.AgentMessageChunk() | schema.AgentThoughtChunk():
                self._view.write(update)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._view.change(update)
            case schema.AgentPlanUpdate():
                self._view.plan(update)
            case schema.UsageUpdate():
                self._session.meter.note(update)
                return None
            case _:
                return None
        self._note_life()
        return None

    def _note_life(self) -> None:
        self._last_heard = _now()
        self._agent.state.set(HEARD, self._told)
        if self._view.is_overrun:
            self._link.fail(f"{self._link.name} went on without end, so it was stopped.")

    async def _answer(self, request: schema.RequestPermissionRequest) -> object:
        if self.is_broken_off:
            return _CANCELLED
        call = self._view.reopen(request.tool_call)
        self._note_life()
        self._requests.add(judging := asyncio.create_task(self._judge(call)))
        try:
            await asyncio.wait([judging])
        finally:
            judging.cancel()
            self._requests.discard(judging)
            self._last_heard = _now()
        if judging.cancelled():
            return _CANCELLED
        judging.result()
        # Never "always": it would then stop asking, and the grants end with the job.
        wanted = "reject_once" if call.denial else "allow_once"
        option = next((each.option_id for each in request.options if each.kind == wanted), None)
        return _CANCELLED if option is None else {"outcome": {"outcome": "selected", "optionId": option}}

    async def _judge(self, call: Call) -> None:
        async with self._one_request:
            try:
                parts = call.pending()
                with announcing_denial(*parts):
                    await self._obtain_consent(call, parts)
            except TurnStopped as stop:
                call.denial, self._stopped = str(stop) or "Stopped.", stop
                self._stirred.set()
            except (ToolError, OSError, ValueError, RecursionError) as error:
                call.denial = (error.shown if isinstance(error, ToolDenied) else None) or str(error)
                self.denials += 1
                # The protocol's no carries no reason. This also keeps an agent that stops at a no from landing.
                self._agent.inbox.remind(f"You asked leave for: {call.row().subject[:500]}\n{error}")
            call.restart_clock()
            self._view.show(call, "running")

    async def _obtain_consent(self, call: Call, parts: list[PendingCall]) -> None:
        agent = self._agent
        guards = [each for each in agent.services.features if each.hears_outside_agents or each.judges_outside_requests]
        for pending in parts:
            await self._guard(pending, (each.before_tool for each in guards))
            if not call.is_described:
                if agent.mode != "bypassPermissions" or agent.services.gate.has_restrictions:
                    pending.advice, pending.reason = "ask", f"{agent.outside} does not say exactly what it would do."
            elif pending.advice is None and isinstance(pending.access, Runs) and self._allows_commands():
                pending.advice = "allow"
            if verdict_on(pending).action == "ask":
                await self._guard(pending, (each.before_asking for each in guards))
        # Nobody is asked about one part of a call whose other part is denied.
        for pending in sorted(parts, key=lambda each: verdict_on(each).action != "deny"):
            await obtain_consent(pending, lambda: self._view.show(call, "waiting"))

    async def _guard(self, pending: PendingCall, guards: Iterable[Guard]) -> None:
        asked = pending.input
        for guard in guards:
            await guard(self._agent, pending)
        # The protocol has only yes and no, and a yes would run what the guard meant to replace.
        if pending.input != asked:
            raise ToolDenied(f"Denied. A hook wants this in its place: {json.dumps(pending.input)[:2_000]}")
