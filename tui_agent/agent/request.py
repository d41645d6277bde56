"""The one pure function that turns any history into messages that an API accepts.

It is stable: a longer history gives the same leading messages, which keeps the cache and signed thinking valid.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from tui_agent.protocol.messages import Image, Message, Opaque, Part, Text, ToolCall, ToolResult, valid_unicode

NO_OUTPUT = "(no output)"
NO_RESULT = "The outcome of this call is unknown. Check its effects before you repeat it."
GO_ON = Text("Go on.")
_ILLEGAL_IN_ID = re.compile(r"[^a-zA-Z0-9_-]")


def valid_messages(history: Iterable[Message]) -> list[Message]:
    valid: list[Message] = []
    used_ids: set[str] = set()
    open_calls: list[tuple[str, str]] = []
    for role, run in groupby(filter(_says_something, history), key=lambda message: message.role):
        parts = [part for message in run for part in _cleaned(message)]
        if role == "assistant":
            if not valid:
                valid.append(Message("user", (GO_ON,)))
            parts, open_calls = _with_legal_ids(parts, used_ids)
        else:
            parts, open_calls = _results_first(parts, open_calls), []
        valid.append(Message(role, tuple(parts)))
    if not valid or valid[-1].role == "assistant":
        valid.append(Message("user", tuple(_results_first([], open_calls))))
    return valid


def without_thinking(history: Iterable[Message]) -> list[Message]:
    return [replace(each, parts=tuple(p for p in each.parts if not isinstance(p, Opaque))) for each in history]


def _says_something(message: Message) -> bool:
    return any(not isinstance(part, Opaque) for part in _cleaned(message))


def _cleaned(message: Message) -> Iterator[Part]:
    for part in message.parts:
        if isinstance(part, Text):
            if part.text and not part.text.isspace():
                yield part if part.text.isascii() else replace(part, text=valid_unicode(part.text))
        elif isinstance(part, ToolResult | Image) == (message.role == "user"):
            yield part


def _with_legal_ids(parts: list[Part], used: set[str]) -> tuple[list[Part], list[tuple[str, str]]]:
    """Also returns each call's stored id and the id that is sent."""
    renamed, ids = [], []
    for part in parts:
        if isinstance(part, ToolCall):
            sent = _ILLEGAL_IN_ID.sub("_", part.id) or "call"
            while sent in used:
                sent = f"{sent}_{len(used)}"
            used.add(sent)
            ids.append((part.id, sent))
            part = part if sent == part.id else replace(part, id=sent)
        renamed.append(part)
    return renamed, ids


def _results_first(parts: list[Part], calls: list[tuple[str, str]]) -> list[Part]:
    """Exactly one result for each call, in the calls' order, and then the text and images."""
    results: dict[str, list[ToolResult]] = {}
    for part in parts:
        if isinstance(part, ToolResult):
            results.setdefault(part.call_id, []).append(part)
    ordered: list[Part] = []
    for stored, sent in calls:
        result = results[stored].pop(0) if results.get(stored) else ToolResult(sent, NO_RESULT, is_error=True)
        text = valid_unicode(result.text) if result.text and not result.text.isspace() else NO_OUTPUT
        ordered.append(ToolResult(sent, text, result.is_error, images=() if result.is_error else result.images))
    return [*ordered, *(part for part in parts if isinstance(part, Text | Image))] or [GO_ON]
