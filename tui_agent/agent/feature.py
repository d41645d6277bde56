"""The seams. A feature overrides the methods that it needs; the loop calls them on every feature, in order."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tui_agent.agent.ending import Ending
from tui_agent.agent.tool import AnyTool, Arguments, ToolOutput
from tui_agent.permissions.gate import is_read_only
from tui_agent.protocol.access import Access, Runs
from tui_agent.protocol.menus import CommandInfo
from tui_agent.protocol.notifications import Notification
from tui_agent.protocol.rules import Action

if TYPE_CHECKING:
    from tui_agent.agent.agent import Agent

OpenSource = Literal["startup", "resume", "clear"]


@dataclass(frozen=True, slots=True)
class Section:
    """A part of the system prompt."""

    title: str
    text: str
    marks: tuple[str, ...] = ()
    """What the text tells, as data that is frozen with it."""


@dataclass(frozen=True, slots=True)
class Command:
    """A slash command. `run` gets the shown agent and the text after the name, and may raise `UserError`."""

    info: CommandInfo
    run: Callable[[Agent, str], Awaitable[None]]
    takes_turn: bool = False
    """It waits until the agent is idle, shows it as busy, and Esc cancels it."""
    detached: bool = False
    """It runs beside the agents, for as long as it needs. A command with neither flag must be quick."""


class PendingCall:
    """A valid tool call on its way to the gate."""

    def __init__(
        self, id: str, agent: Agent, definition: AnyTool, input: dict[str, Any], *, by_user: bool = False
    ) -> None:
        """Raises `ToolError` if the input does not fit the tool."""
        self.id = id
        self.agent = agent
        self.definition = definition
        self.tool = definition.name
        self.args: Arguments = definition.parse(input)
        self._input = input
        self.advice: Action | None = None
        """A guard's `allow` spares a routine question and its `ask` forces one. Neither beats a rule."""
        self.reason = ""
        self.by_user = by_user
        """The user typed it, as a `!` command."""
        self._is_read_only = cache(is_read_only)

    @property
    def input(self) -> dict[str, Any]:
        """A guard may replace it. `args` follows, or `ToolError` is raised."""
        return self._input

    @input.setter
    def input(self, input: dict[str, Any]) -> None:
        if input is not self._input:
            self.args, self._input = self.definition.parse(input), input

    @property
    def access(self) -> Access:
        """As things stand now: a guard may have moved the agent to another folder."""
        return self.definition.access(self.args, self.agent)

    @property
    def is_changing_command(self) -> bool:
        """Whether it runs shell text that is not proven to only read. The answer is the same after it has run."""
        access = self.access
        return isinstance(access, Runs) and not self._is_read_only(access.command)

    @property
    def subject(self) -> str:
        return self.definition.subject(self.args, self.agent)


class PromptRefused(Exception):
    """Raised from `on_prompt` to keep a prompt from the model. The text is shown to the user."""


class Feature:
    hears_outside_agents = False
    """Whether it is called in the turns that another program takes. All hear of prompts, and of a turn's end."""
    judges_outside_requests = False
    """Whether, though it hears no more of those turns, it guards the calls that such a program asks leave for."""

    def tools(self, agent: Agent) -> Sequence[AnyTool]:
        return ()

    def commands(self) -> Sequence[Command]:
        return ()

    def late_command(self, name: str) -> Command | None:
        """For a name that nobody lists, but that may exist once something slow has started."""
        return None

    def mentions(self, query: str) -> Sequence[str]:
        """What `@` completes to, beside files."""
        return ()

    def prompt_section(self, agent: Agent) -> Section | None:
        """Read once for each epoch. What changes later goes through `agent.inbox`."""
        return None

    async def before_tool(self, agent: Agent, pending: PendingCall) -> None:
        """Raise `ToolDenied` to stop the call."""

    def guards_reading(self, agent: Agent, path: Path) -> bool:
        """Whether it might stop a read of this file, or change what the read gives."""
        return False

    async def before_asking(self, agent: Agent, pending: PendingCall) -> None:
        """The gate is about to ask. A guard can still advise `allow`, replace the input, or raise `ToolDenied`."""

    def on_denied(self, agent: Agent, pending: PendingCall) -> None:
        """The gate or a guard stopped the call, or nobody was there to allow it. Not called for the user's own no."""

    async def after_tool(self, agent: Agent, pending: PendingCall, output: ToolOutput) -> ToolOutput:
        """Called for every call that ran, failed ones too, and on the features in reverse order."""
        return output

    async def on_open(self, agent: Agent, source: OpenSource) -> None:
        """The agent's conversation was started or resumed."""

    async def on_prompt(self, agent: Agent, text: str) -> None:
        """The user's words are about to join the history."""

    def turn_of(self, agent: Agent) -> Callable[[], Awaitable[Ending]] | None:
        """What takes the agent's next turn in place of the loop."""
        return None

    async def on_turn_start(self, agent: Agent) -> None: ...

    def after_outside_step(self, agent: Agent) -> bool:
        """Another program's calls have ended, and it goes on by itself. True breaks it off, for `before_round`."""
        return False

    async def before_round(self, agent: Agent) -> None:
        """What is posted to the inbox here is part of the coming request."""

    async def veto_stop(self, agent: Agent, answer: str) -> str | None:
        """Return a message for the model to keep the turn going."""
        return None

    async def on_turn_end(self, agent: Agent) -> None:
        """Called after a failure or Esc too."""

    async def make_room(self, agent: Agent) -> bool:
        """The server found the prompt too long. Return True after shortening the history, to have it sent again."""
        return False

    async def before_compaction(self, agent: Agent, trigger: Literal["manual", "auto"]) -> None:
        """Raise `UserError` to prevent it."""

    def carry_over(self, agent: Agent) -> str | None:
        """Live state that a summary must not be trusted with. It goes into the new epoch word for word."""
        return None

    async def after_compaction(self, agent: Agent) -> None: ...

    def on_history_cut(self, agent: Agent) -> None:
        """The model has lost part of its history: whatever it was told once must be told again."""

    def on_rewind(self, agent: Agent) -> None:
        """The user took back the latest turns. `on_history_cut` is called too."""

    def on_settings_changed(self) -> None:
        """`context.settings()` may give something new. Only what cannot ask at each use needs this."""

    def has_work_ahead(self) -> bool:
        """Something of its own will wake an agent later, so an engine with no screen must not exit."""
        return False

    async def on_notification(self, agent: Agent, notification: Notification) -> None:
        """The user is being called back to this lead's conversation. No work waits for this."""

    def on_view_closed(self, view: str) -> None:
        """A menu or log with this id has left the last screen that had it."""

    async def on_close(self, agent: Agent) -> None:
        """A lead's conversation is closing; `agent.close_reason` says why."""
