"""A conversation as the model sees it, in no provider's format. These are stored: only add fields, with defaults."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    by_user: bool = False
    """The user's own words, as opposed to the model's or a reminder of ours."""
    kind: Literal["text"] = "text"


@dataclass(frozen=True, slots=True)
class Opaque:
    """A whole provider block, such as signed thinking, that goes back to that provider unchanged."""

    provider: str
    payload: dict[str, Any]
    kind: Literal["opaque"] = "opaque"


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    input: dict[str, Any]
    fault: Literal["cut", "malformed"] | None = None
    """Set when the arguments did not arrive whole. Such a call never runs."""
    kind: Literal["tool_call"] = "tool_call"


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False
    kind: Literal["tool_result"] = "tool_result"


Part = Text | Opaque | ToolCall | ToolResult


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["user", "assistant"]
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens of one or more model calls. `input` leaves out the cached ones."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


def valid_unicode(text: str) -> str:
    """Replaces lone surrogates, which neither an API nor SQLite takes."""
    return text if text.isascii() else text.encode(errors="replace").decode()
