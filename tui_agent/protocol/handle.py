"""All that the screen knows of the engine."""

from collections.abc import Callable, Sequence
from typing import Protocol

from tui_agent.protocol.events import Event
from tui_agent.protocol.ops import Op


class EngineHandle(Protocol):
    def run(self, deliver: Callable[[Sequence[Event]], None]) -> None:
        """Run the engine on the calling thread, handing over batches of events, until `Stopped`. Never raises."""

    def send(self, op: Op) -> None:
        """Safe from any thread, and before `run`."""
