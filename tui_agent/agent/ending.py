"""How a turn ends."""

from dataclasses import dataclass

from tui_agent.protocol.events import TurnOutcome


@dataclass(frozen=True, slots=True)
class Ending:
    outcome: TurnOutcome
    text: str
    """The final answer, or what went wrong and what to do about it."""
    stops_parent: bool = False
    """A subagent that ends this way ends the turn that started it too."""


class TurnStopped(Exception):
    """Ends the turn from any depth. The history stays valid."""

    def __init__(self, text: str, outcome: TurnOutcome = "failed", *, stops_parent: bool = False) -> None:
        super().__init__(text)
        self.ending = Ending(outcome, text, stops_parent)
