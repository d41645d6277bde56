"""The `task` tool: the same loop on a fresh history, of which only the report comes back."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from tui_agent.agent.agent import Agent, Profile
from tui_agent.agent.calls import settle_open_calls
from tui_agent.agent.feature import Command, Feature, OpenSource, Proposal, Section
from tui_agent.agent.surroundings import Surroundings
from tui_agent.agent.tool import AnyTool, Arguments, Running, Tool, ToolDenied, ToolError, ToolOutput
from tui_agent.features.subagents.errand import Errand
from tui_agent.features.subagents.kinds import Kind, Kinds, find_kinds
from tui_agent.protocol.access import Access, Bookkeeping
from tui_agent.protocol.events import Presented
from tui_agent.protocol.menus import CommandInfo, Menu, MenuItem

MAX_AT_ONCE = 8
CATALOGUE_CHARS = 4_000
_LIVE = "subagents.live"
_ROLE = "You are a subagent. Only your final message goes back to the agent that started you, so make it complete."


class TaskArguments(Arguments):
    description: str = Field(description="A few words")
    prompt: str = Field(pattern=r"\S")
    agent_type: str | None = None

    @property
    def kind(self) -> str:
        return (self.agent_type or "code").strip().casefold()


class Task(Tool[TaskArguments]):
    name = "task"
    description = (
        "Run a subagent, which sees only your prompt, and get its report. Use it for wide searches and separate "
        "pieces of work. Several in one reply run at once."
    )
    arguments = TaskArguments

    def __init__(self, feature: "Subagents") -> None:
        self._feature = feature

    def subject(self, args: TaskArguments, agent: Agent) -> str:
        return f"{args.kind}: {args.description}"

    def access(self, args: TaskArguments, agent: Agent) -> Access:
        return Bookkeeping(args.kind)

    def runs_alongside(self, args: TaskArguments) -> bool:
        return True

    async def run(self, args: TaskArguments, call: Running) -> ToolOutput:
        return await self._feature.delegate(args, call)


class Subagents(Feature):
    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._errands: dict[str, Errand] = {}
        self._places = asyncio.Semaphore(MAX_AT_ONCE)

    def tools(self, agent: Agent) -> Sequence[AnyTool]:
        return [Task(self)]

    def commands(self) -> Sequence[Command]:
        return [Command(CommandInfo("agents", "List the types of subagent"), self._list)]

    def prompt_section(self, agent: Agent) -> Section | None:
        if Task.name not in agent.tools:
            return None
        kinds = self._kinds().by_name.values()
        budget = min(CATALOGUE_CHARS, agent.window // 10)
        each = max(budget // len(kinds), 60)
        listed = "\n".join(f"- {kind.name}: {kind.description}"[:each] for kind in kinds)
        if len(listed) > budget:
            listed = listed[:budget].rpartition("\n")[0] + "\n- and more: an unknown agent_type lists them all"
        return Section("Subagents", f"Values of task's agent_type:\n{listed}")

    async def on_open(self, agent: Agent, source: OpenSource) -> None:
        for child in agent.state.get(_LIVE, []):
            settle_open_calls(Agent(child, agent.conversation, agent.profile, agent.workspace, agent.services))
        agent.state.forget(_LIVE)
        if skipped := (await asyncio.to_thread(self._kinds)).skipped:
            agent.transcript.flash(f"Skipped {skipped[0]} /agents lists all {len(skipped)}.", "warning")

    async def before_round(self, agent: Agent) -> None:
        if errand := self._errands.get(agent.id):
            errand.show_progress()

    async def before_tool(self, agent: Agent, proposal: Proposal) -> None:
        if not (errand := self._errands.get(agent.id)):
            return
        errand.note_tool()
        if errand.read_only:
            tool = agent.tools[proposal.tool]
            access = tool.access(tool.arguments.model_validate(proposal.input), agent)
            if agent.services.gate.judge(tool.name, access, "plan", agent.workspace).action == "deny":
                raise ToolDenied("Denied: you can only read. Say in your report what should be run or changed.")

    async def delegate(self, args: TaskArguments, call: Running) -> ToolOutput:
        parent, kinds = call.agent, (await asyncio.to_thread(self._kinds)).by_name
        if (kind := kinds.get(args.kind)) is None:
            raise ToolError(f"There is no agent_type {args.kind!r}. Use one of: {', '.join(kinds)}.")
        if kind.isolated:
            raise ToolError(f"{kind.name} needs a worktree of its own, which it cannot have here.")
        async with self._places:
            child = _new_child(parent, kind, args.description)
            errand = self._errands[child.id] = Errand(child, call, kind.read_only)
            parent.state.set(_LIVE, [*parent.state.get(_LIVE, []), child.id])
            try:
                return await errand.run(args.prompt)
            finally:
                del self._errands[child.id]
                parent.state.set(_LIVE, [live for live in parent.state.get(_LIVE, []) if live != child.id])

    def _kinds(self) -> Kinds:
        return find_kinds(self._surroundings.project.checkout, self._surroundings.options.folder)

    async def _list(self, agent: Agent, arguments: str) -> None:
        kinds = await asyncio.to_thread(self._kinds)
        items = [MenuItem(kind.name, kind.description) for kind in kinds.by_name.values()]
        items += [MenuItem("skipped", why.removeprefix(f"{agent.workspace.root}/")) for why in kinds.skipped]
        agent.emit(Presented(Menu("Subagents", tuple(items), "Add your own as .claude/agents/NAME.md.")))


def _new_child(parent: Agent, kind: Kind, title: str) -> Agent:
    profile = Profile(
        kind.name,
        kind.model_beside(parent.model),
        parent.mode,
        parent.profile.effort,
        kind.max_rounds,
        lambda tool: kind.may_use(tool) and parent.profile.may_use(tool),
        parent,
        f"{_ROLE}\n\n{kind.instructions}",
    )
    child = Agent(secrets.token_hex(8), parent.conversation, profile, replace(parent.workspace), parent.services)
    child.report(lane=parent.status.lane, title=title)
    return child
