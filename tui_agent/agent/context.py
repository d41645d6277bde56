"""What the engine hands to a feature that needs more than the agent."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from tui_agent.agent.agent import Agent, Profile
from tui_agent.agent.ending import Ending
from tui_agent.config.options import Options
from tui_agent.config.saved_answers import SavedAnswers
from tui_agent.config.settings import Settings
from tui_agent.protocol.events import Event
from tui_agent.protocol.panels import SidePanel
from tui_agent.store.database import Store
from tui_agent.system.project import Project
from tui_agent.system.spawner import Spawner
from tui_agent.system.workspace import Workspace

IfClosed = Literal["goes on", "stops unless detached", "stops"]


class Host(Protocol):
    """What a feature may ask of the engine: other agents, other conversations, and time of its own."""

    @property
    def shown(self) -> Agent:
        """What the client that asked is shown or, outside an op, the last one to act. Not for logic."""

    def is_shown(self, agent: Agent) -> bool:
        """To any client."""

    def draw_panel(self, build: Callable[[], SidePanel | None]) -> None:
        """For a panel that depends on `shown`. It is built for each client, also on joining, and sent if changed."""

    def keep_working(self, why: str, keeps: bool) -> None:
        """The user has agreed, or no longer does, that work goes on when the terminal closes. `why` is an id."""

    def commands_changed(self) -> None:
        """For a change that comes while all is idle. After any work the commands are listed anyway."""

    if_closed: Callable[[], IfClosed]
    """What would become of the work if the user closed their terminal or editor now."""

    def agents(self) -> list[Agent]:
        """The leads of the open conversations, and the agents started beside them."""

    def subagents(self) -> list[Agent]:
        """Those that are at work now. `agents` and `find` leave them out."""

    def find(self, id: str) -> Agent | None:
        """A conversation's id finds its lead."""

    def show(self, agent: Agent) -> None:
        """Put the agent on the screen of the client that asked. The others keep working."""

    def is_busy(self, agent: Agent) -> bool: ...

    def interrupt(self, agent: Agent) -> None: ...

    def run_between_turns(self, agent: Agent, label: str, run: Callable[[], Awaitable[None]]) -> None:
        """Run it between the agent's turns, showing the agent as busy. Esc cancels it."""

    def watch(self, on_change: Callable[[Agent], None]) -> None:
        """Hear of each agent that starts, stops, is shown or changes its status."""

    async def open_conversation(self, resume: str | None, root: Path | None = None) -> Agent:
        """Open one beside the others, unshown, or return it if it is open. `UserError` if another app has it."""

    async def close_conversation(self, lead: Agent) -> None:
        """Stop its agents and free its lock. It must not be the shown one."""

    def start_agent(self, lead: Agent, id: str, profile: Profile, workspace: Workspace) -> Agent:
        """Add an agent to the lead's conversation, or bring one back by its id. Its inbox wakes it."""

    async def run_subagent(self, agent: Agent, turn: Callable[[], Awaitable[Ending]]) -> Ending:
        """Run its one turn inside the caller's task, and end that turn as any other, after a failure or Esc too."""

    async def stop_agent(self, agent: Agent) -> None:
        """Cancel its work and stop waking it. All that it has stored stays. Not to be awaited by that agent."""

    def detach(self, work: Coroutine[Any, Any, object], *, holds_run: bool = True) -> None:
        """Run it beside the agents until the app quits; a failure becomes a toast. `holds_run` makes -p wait for it."""


@dataclass(frozen=True, slots=True)
class Context:
    project: Project
    options: Options
    state_dir: Path
    """The project's private folder, shared by all its checkouts."""
    store: Store
    spawner: Spawner
    settings: Callable[[], Settings]
    is_trusted: Callable[[], bool]
    """Both can change during a run."""
    emit: Callable[[Event], None]
    host: Host
    saved_answers: SavedAnswers
