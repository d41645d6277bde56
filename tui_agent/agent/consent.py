"""Takes a call through the gate and, where the gate says so, to the user."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from tui_agent.agent.agent import Agent
from tui_agent.agent.feature import PendingCall
from tui_agent.agent.tool import ToolDenied, UserRefused
from tui_agent.permissions.gate import Verdict
from tui_agent.protocol.access import Edits, Fetches, Reads, Runs
from tui_agent.protocol.decisions import Answer, PermissionAsk, Scope
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.events import Toast
from tui_agent.protocol.rules import WrittenRule


def verdict_on(pending: PendingCall) -> Verdict:
    """The gate's verdict, with the guards' advice. What the user typed needs no second consent, but can be denied."""
    agent = pending.agent
    mode = "bypassPermissions" if pending.by_user else agent.mode
    granted = (*agent.owner.grants(), *agent.services.conversation_rules.get(agent.conversation, ()))
    verdict = agent.services.gate.judge(pending.tool, pending.access, mode, agent.workspace, granted=granted)
    # A teammate works while nobody looks, and its plan mode is the lead's to end.
    if verdict.appeal and agent.owner.kind == "lead" and agent.services.user.is_present:
        verdict = Verdict("ask", verdict.appeal, firm=True)
    if verdict.action != "deny" and pending.advice == "ask":
        # No rule or mode would spare this question the next time, so none is offered.
        reasons = (pending.reason, verdict.reason if verdict.firm or not pending.reason else "")
        verdict = Verdict("ask", " ".join(filter(None, reasons)), firm=True, rule=verdict.rule)
    if verdict.action == "ask" and (pending.by_user or (pending.advice == "allow" and not verdict.firm)):
        return replace(verdict, action="allow")
    return verdict


def reads_freely(agent: Agent, path: Path) -> bool:
    """Whether a file's text may reach the model with no call of `read_file` for the gate and the guards to judge."""
    services = agent.services
    if services.gate.judge("read_file", Reads(path), agent.mode, agent.workspace).action != "allow":
        return False
    return not any(feature.guards_reading(agent, path) for feature in services.features)


@contextmanager
def announcing_denial(*parts: PendingCall) -> Iterator[None]:
    """Goes around the guards and the gate, and tells the features if those stop the call."""
    try:
        yield
    except ToolDenied as denial:
        for pending in () if isinstance(denial, UserRefused) else parts:
            for feature in pending.agent.services.features:
                feature.on_denied(pending.agent, pending)
        raise


async def obtain_consent(pending: PendingCall, on_wait: Callable[[], None]) -> None:
    """Returns if the call may run, and raises `ToolDenied` if not."""
    agent, judge = pending.agent, partial(verdict_on, pending)
    verdict = judge()
    if verdict.action == "ask":
        diff = await pending.definition.preview(pending.args, agent)
        on_wait()
        access = pending.access
        ask = PermissionAsk(
            pending.tool,
            pending.subject,
            verdict.reason,
            isinstance(access, Runs),
            diff,
            verdict.rules,
            verdict.accepts_edits,
            # Through a link, the reason names another file than the subject does.
            verdict.accepts_edits and isinstance(access, Edits) and os.path.realpath(access.path) == str(access.path),
            call=pending.id,
            scopes=_scopes(pending, verdict),
        )
        answer = await _ask_user(agent, ask, moot=lambda: judge().action != "ask")
        if answer and answer.choice == "no":
            reason = f" They said: {answer.text}" if answer.text else " Do not repeat it; ask what they want instead."
            shown = f"You said: {answer.text}" if answer.text else "You denied this."
            raise UserRefused(f"The user denied this call.{reason}", shown=shown)
        # The mode or the rules may have changed while the question waited.
        verdict = judge()
        if answer is None and verdict.action == "ask":
            raise ToolDenied(f"Denied: this call needs approval, and nobody is here to give it. {verdict.reason}")
    if verdict.action == "deny":
        raise ToolDenied(f"Denied: {verdict.reason}")


def _scopes(pending: PendingCall, verdict: Verdict) -> tuple[Scope, ...]:
    if verdict.accepts_edits:
        return ("all lanes",) if len({each.workspace.root for each in pending.agent.services.agents()}) > 1 else ()
    # A plain yes to a fetch already lasts that long.
    return ("conversation",) if verdict.rules and not verdict.firm and not isinstance(pending.access, Fetches) else ()


def _remember(agent: Agent, ask: PermissionAsk, answer: Answer) -> None:
    services, scope = agent.services, answer.scope if answer.scope in ask.scopes else None
    if ask.accepts_edits:
        agent.set_mode("acceptEdits")
        if scope == "all lanes":
            services.accepts_edits = True
            for each in services.agents():
                each.follow_accepted_edits()
    elif scope == "conversation":
        rules = (WrittenRule("allow", text, agent.workspace.root) for text in ask.rules)
        services.conversation_rules.setdefault(agent.conversation, []).extend(rules)
        services.user.reconsider()
    else:
        services.user.allow_always([line.strip() for line in answer.text.split("\n") if line.strip()])


async def _ask_user(agent: Agent, ask: PermissionAsk, moot: Callable[[], bool]) -> Answer | None:
    user = agent.services.user
    while (answer := await user.ask(agent, ask, moot)) and answer.choice == "always":
        try:
            _remember(agent, ask, answer)
            break
        except UserError as error:
            agent.emit(Toast(str(error), "error"))
    return answer
