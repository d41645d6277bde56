"""A conversation as the model sees it, in no provider's format. These are stored: only add fields, with defaults."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, Literal, TypeVar, cast

T = TypeVar("T")
Frozen = TypeVar("Frozen", "Message", "ToolSpec")

CHARS_PER_TOKEN = 4
"""For estimates, as no tokenizer is at hand."""


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    by_user: bool = False
    """The user's own words, as opposed to the model's or a reminder of ours."""
    kind: Literal["text"] = "text"
    phase: str = ""
    """The Responses API's label on the model's text, which it wants back."""


@dataclass(frozen=True, slots=True)
class Image:
    """Already checked and scaled down."""

    media_type: str
    data: str
    """Base64."""
    width: int
    height: int
    name: str
    kind: Literal["image"] = "image"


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
    echo: dict[str, Any] | None = None
    """What goes back to the `model` that made it: its own `id`, if we could not keep that, and opaque `fields`."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False
    kind: Literal["tool_result"] = "tool_result"
    images: tuple[Image, ...] = ()


Part = Text | Image | Opaque | ToolCall | ToolResult


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text))

    @cached_property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @cached_property
    def images(self) -> list[Image]:
        """Those in results too."""
        held = (part.images if isinstance(part, ToolResult) else (part,) for part in self.parts)
        return [part for parts in held for part in parts if isinstance(part, Image)]

    def without_images(self, why: str) -> "Message":
        return replace(self, parts=tuple(without_images(part, why) for part in self.parts)) if self.images else self


def computed_once(compute: Callable[[Frozen], T]) -> Callable[[Frozen], T]:
    """Keeps the result on its argument, as `cached_property` would. Each round goes over every message and tool."""

    name = f"{compute.__module__}.{compute.__qualname__}"

    @wraps(compute)
    def kept(subject: Frozen) -> T:
        results: dict[str, T] = subject.__dict__
        if name not in results:
            results[name] = compute(subject)
        return results[name]

    return kept


def without_images(part: Part, why: str) -> Part:
    """A note stands in for each image."""

    def note(image: Image) -> str:
        return f"[The image {image.name} is not shown: {why}.]"

    if isinstance(part, ToolResult) and part.images:
        return replace(part, text="\n".join([part.text, *map(note, part.images)]), images=())
    return Text(note(part)) if isinstance(part, Image) else part


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: dict[str, Any]
    is_fitted: bool = field(default=False, compare=False)
    """False if version 0.1.0 froze it. Thinking was then signed for the tool just as it is stored."""

    @cached_property
    def chars(self) -> int:
        """Its length as JSON, which every round's size estimates need."""
        return len(json.dumps([self.name, self.description, self.sent_schema]))

    @cached_property
    def sent_schema(self) -> dict[str, Any]:
        """Without `pattern` and `maxLength`, which servers that compile a grammar refuse. The tool checks them."""
        return cast("dict[str, Any]", _unbounded(self.schema))


def _unbounded(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_unbounded(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if key not in ("pattern", "maxLength")}
    for key, value in kept.items():
        # Their keys are names, and an argument may well be called "pattern".
        if key in ("properties", "patternProperties", "$defs", "definitions") and isinstance(value, dict):
            kept[key] = {name: _unbounded(each) for name, each in value.items()}
        elif key not in ("const", "default", "enum", "examples", "not"):
            kept[key] = _unbounded(value)
    return kept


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
