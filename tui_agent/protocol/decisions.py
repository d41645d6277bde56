"""What an agent can ask of the user, and the answer."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class PermissionAsk:
    """May this call run? Answers: `yes`; `always`, with the rules as edited, one to a line; `no`, with a reason."""

    tool: str
    subject: str
    """The whole command, or the path."""
    reason: str
    """Why the gate asks."""
    is_command: bool = False
    diff: str = ""
    rules: tuple[str, ...] = ()
    """What `always` would save."""
    accepts_edits: bool = False
    """`always` switches to accepting edits instead. With neither this nor rules, `always` is not offered."""


@dataclass(frozen=True, slots=True)
class PlanAsk:
    """Go ahead with this Markdown plan? Answers: `yes`; `always`, to accept edits too; `no`, with feedback."""

    plan: str


@dataclass(frozen=True, slots=True)
class Question:
    """The model's question. Answers: `yes`, with an option or the user's own words; `no`, to leave it unanswered."""

    question: str
    options: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Choice:
    """The app's own question, such as folder trust. Answers: `yes`, with one of the options; `no`."""

    title: str
    detail: str
    options: tuple[str, ...]


Ask = PermissionAsk | PlanAsk | Question | Choice


@dataclass(frozen=True, slots=True)
class Decision:
    id: int
    agent_name: str
    lane: str
    ask: Ask


@dataclass(frozen=True, slots=True)
class Answer:
    choice: Literal["yes", "always", "no"]
    text: str = ""
