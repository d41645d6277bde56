"""What a front end asks of the engine. An op with an `agent` names it by id."""

from dataclasses import dataclass

from tui_agent.protocol.decisions import Answer

MAX_PROMPT_CHARS = 1_000_000


@dataclass(frozen=True, slots=True)
class Submit:
    """A prompt, a `/command` or a `!command`. A prompt to a busy agent is queued for its next round."""

    agent: str
    text: str
    typed: bool = True
    """False for a menu's command, which stays out of the prompt history."""
    literal: bool = False
    """It is a prompt, whatever it starts with."""


@dataclass(frozen=True, slots=True)
class Interrupt:
    """End the agent's turn now. Queued prompts come back in `DraftOffered`."""

    agent: str


@dataclass(frozen=True, slots=True)
class CycleMode:
    agent: str


@dataclass(frozen=True, slots=True)
class Rewind:
    """Offer the earlier prompts to go back to (Esc Esc)."""

    agent: str


@dataclass(frozen=True, slots=True)
class Decide:
    decision: int
    answer: Answer


@dataclass(frozen=True, slots=True)
class LoadTranscript:
    """Ask for the page of blocks before the block `before`, or for the newest page."""

    agent: str
    before: str | None = None


@dataclass(frozen=True, slots=True)
class MatchFiles:
    """Ask for `@` completions; answered by `FilesMatched`."""

    agent: str
    query: str


@dataclass(frozen=True, slots=True)
class CloseView:
    """The menu or log with this id is no longer on screen, so it needs no more updates."""

    view: str


@dataclass(frozen=True, slots=True)
class SaveTheme:
    name: str


@dataclass(frozen=True, slots=True)
class Connect:
    """Test a key, a server's URL or both, and save them if they work; answered by `ConnectTried`."""

    key: str
    base_url: str
    model: str
    provider: str = "anthropic"


@dataclass(frozen=True, slots=True)
class Quit:
    """Stop all work, save, and answer with `Stopped`."""


Op = (
    Submit
    | Interrupt
    | CycleMode
    | Rewind
    | Decide
    | LoadTranscript
    | MatchFiles
    | CloseView
    | SaveTheme
    | Connect
    | Quit
)
