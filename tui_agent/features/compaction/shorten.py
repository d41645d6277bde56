"""The ways to shorten a history that need no model. None of them parts a call from its result."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from tui_agent.features.compaction.archive import NOTE_TOKENS, Archive
from tui_agent.features.compaction.sizes import Budget, last_reply, part_size, size, text_size
from tui_agent.protocol.messages import Message, Part, Text, ToolCall, ToolResult, without_images

SUMMARY_TAG = "<earlier-conversation>"
CARRIED_TAG = "<carried-over>"
_IMAGE_DROPPED = "it was dropped to save room; read it again if you need it"


def tagged(tag: str, text: str) -> Message:
    return Message("user", (Text(f"{tag}\n{text}\n</{tag[1:]}"),))


def has_tag(message: Message, *tags: str) -> bool:
    first = next(iter(message.parts), None)
    return message.role == "user" and isinstance(first, Text) and not first.by_user and first.text.startswith(tags)


def prompts_in(messages: Sequence[Message]) -> list[Text]:
    return [part for message in messages for part in message.parts if isinstance(part, Text) and part.by_user]


def newest_rounds_start(messages: Sequence[Message], tokens: int) -> int:
    """Where the rounds that are kept begin: always at a reply, and never after the last one."""
    start = last_reply(messages) or 0
    taken = size(messages[start:])
    for index in reversed(range(start)):
        taken += size([messages[index]])
        if taken > tokens:
            break
        if messages[index].role == "assistant":
            start = index
    return start


def with_pointers(messages: Sequence[Message], archive: Archive) -> list[Message]:
    """Moves results and the app's own notes, such as attached files, to the archive."""

    def moved(part: Part) -> Part:
        part = without_images(part, _IMAGE_DROPPED)
        if isinstance(part, ToolResult) or (isinstance(part, Text) and not part.by_user):
            return replace(part, text=archive.pointer(part.text)) if text_size(part.text) > 2 * NOTE_TOKENS else part
        return part

    return [
        each if each.role == "assistant" or has_tag(each, SUMMARY_TAG, CARRIED_TAG) else _map(moved, each)
        for each in messages
    ]


def squeezed(messages: Sequence[Message], tokens: int, archive: Archive) -> list[Message]:
    """Cuts the longest parts to a common length, at which all of them fit. The newest prompt stays whole."""
    newest = prompts_in(messages)[-1:]
    sizes = sorted(part_size(part) for message in messages for part in message.parts if part not in newest)
    left = tokens - sum(map(part_size, newest))
    for index, each in enumerate(sizes):
        share = left // (len(sizes) - index)
        if each > share:
            break
        left -= each
    else:
        return list(messages)

    def cut_value(value: Any) -> Any:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        excerpt = archive.excerpt(text, share // 2)
        return value if excerpt == text else excerpt

    def cut(part: Part) -> Part:
        if part in newest or part_size(part) <= share:
            return part
        if isinstance(part, ToolCall):
            return replace(part, input={name: cut_value(value) for name, value in part.input.items()})
        part = without_images(part, _IMAGE_DROPPED)
        return replace(part, text=archive.excerpt(part.text, share)) if isinstance(part, Text | ToolResult) else part

    return [_map(cut, message) for message in messages]


def kept_prompts(old: Sequence[Message], new: Sequence[Message], budget: Budget, archive: Archive) -> list[Message]:
    """Of the prompts in `old`: the first, the newest of all, and as many others as fit, the later ones first."""
    texts = [prompt.text for prompt in prompts_in(old)]
    if not texts:
        return []
    kept = {0: archive.excerpt(texts[0], budget.room // 3)}
    if not prompts_in(new):
        kept[len(texts) - 1] = archive.excerpt(texts[-1], budget.room // 2)
    left = budget.older_prompts
    for index in reversed(range(len(texts))):
        if index not in kept and (needed := part_size(Text(texts[index]))) <= left:
            kept[index] = texts[index]
            left -= needed
    return [Message("user", (Text(kept[index], by_user=True),)) for index in sorted(kept)]


def as_text(messages: Sequence[Message]) -> str:
    return "\n\n".join(entry for message in messages for entry in _entries(message))


def _entries(message: Message) -> Iterator[str]:
    for part in message.parts:
        match part:
            case Text():
                speaker = "agent" if message.role == "assistant" else "user" if part.by_user else "note"
                yield f"[{speaker}] {part.text}"
            case ToolCall():
                yield f"[call] {part.name} {json.dumps(part.input, ensure_ascii=False)}"
            case ToolResult():
                yield f"[{'error' if part.is_error else 'result'}] {part.text}"


def _map(change: Callable[[Part], Part], message: Message) -> Message:
    return replace(message, parts=tuple(map(change, message.parts)))
