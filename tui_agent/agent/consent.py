"""Takes a call through the gate and, where the gate says so, to the user."""

from collections.abc import Callable
from dataclasses import replace

from tui_agent.agent.agent import Agent
from tui_agent.agent.feature import Proposal
from tui_agent.agent.tool import AnyTool, Arguments, ToolDenied
from tui_agent.permissions.gate import Verdict
from tui_agent.protocol.access import Runs
from tui_agent.protocol.decisions import Answer, PermissionAsk
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.events import Toast


async def obtain_consent(
    agent: Agent, tool: AnyTool, args: Arguments, proposal: Proposal, on_wait: Callable[[], None]
) -> None:
    """Returns if the call may run, and raises `ToolDenied` if not."""
    access = tool.access(args, agent)

    def judge() -> Verdict:
        verdict = agent.services.gate.judge(tool.name, access, agent.mode, agent.workspace)
        if verdict.action == "allow" and proposal.advice == "ask":
            return Verdict("ask", proposal.reason, firm=True)
        if verdict.action == "ask" and proposal.advice == "allow" and not verdict.firm:
            return replace(verdict, action="allow")
        return verdict

    verdict = judge()
    if verdict.action == "ask":
        for feature in agent.services.features:
            await feature.before_asking(agent, proposal)
        verdict = judge()
    if verdict.action == "ask":
        diff = await tool.preview(args, agent)
        on_wait()
        ask = PermissionAsk(
            tool.name,
            tool.subject(args, agent),
            verdict.reason,
            isinstance(access, Runs),
            diff,
            verdict.rules,
            verdict.accepts_edits,
        )
        answer = await _ask_user(agent, ask, moot=lambda: judge().action != "ask")
        if answer and answer.choice == "no":
            reason = f" They said: {answer.text}" if answer.text else " Do not repeat it; ask what they want instead."
            raise ToolDenied(f"The user denied this call.{reason}")
        # The mode or the rules may have changed while the question waited.
        verdict = judge()
        if answer is None and verdict.action == "ask":
            raise ToolDenied(f"Denied: this call needs approval, and nobody is here to give it. {verdict.reason}")
    if verdict.action == "deny":
        raise ToolDenied(f"Denied: {verdict.reason}")


async def _ask_user(agent: Agent, ask: PermissionAsk, moot: Callable[[], bool]) -> Answer | None:
    user = agent.services.user
    while (answer := await user.ask(agent, ask, moot)) and answer.choice == "always":
        try:
            if ask.accepts_edits:
                agent.set_mode("acceptEdits")
            else:
                user.allow_always([line.strip() for line in answer.text.split("\n") if line.strip()])
            break
        except UserError as error:
            agent.emit(Toast(str(error), "error"))
    return answer
