"""A file's new bytes, from its old bytes and the model's text, which has neither its BOM nor its line endings."""

import codecs
import re
from bisect import bisect_left
from collections import defaultdict, deque

from tui_agent.agent.tool import ToolError
from tui_agent.features.files.nearest import describe_miss

MAX_EDIT_BYTES = 16_000_000
_LINE = re.compile(rb"(?m)^(.*?)(\r?\n)")


def replaced(data: bytes, old_text: str, new_text: str, replace_all: bool = False) -> bytes:
    bom, body = _split_bom(data)
    old = _as_shown(_split_bom(_encode(old_text))[1])
    new = _as_shown(_split_bom(_encode_for(data, new_text))[1])
    if not old:
        raise ToolError("old_text is empty. Give the text to replace, or use write_file for a new or empty file.")
    if old == new:
        raise ToolError("old_text and new_text are the same, so there is nothing to change.")
    shown = _as_shown(body)
    start = shown.find(old)
    if start < 0:
        raise ToolError(describe_miss(shown.decode(errors="replace"), old.decode()))
    count = shown.count(old)
    if not replace_all and (second := shown.find(old, start + 1)) >= 0:
        first_line, second_line = (shown.count(b"\n", 0, position) + 1 for position in (start, second))
        raise ToolError(
            f"old_text matches {max(count, 2)} places, the first two at lines {first_line} and {second_line}. "
            "Include more of the text around it, or set replace_all."
        )
    _check_size(len(data) + count * (len(new) - len(old)))
    if len(shown) == len(body):
        return bom + body.replace(old, new)

    hidden_returns = [hit.start() - number for number, hit in enumerate(re.finditer(b"\r\n", body))]
    result, done, line_end = bytearray(bom), 0, 0
    usual = _usual_ending(body)
    while start >= 0:
        begin, end = (position + bisect_left(hidden_returns, position) for position in (start, start + len(old)))
        if line_end <= end:
            line_end = body.find(b"\n", end) + 1 or len(body)
        ending = _usual_ending(body[line_end - 2 : line_end]) if body.endswith(b"\n", 0, line_end) else usual
        result += body[done:begin] + _with_endings(new, body[begin:end], ending)
        done = end
        start = shown.find(old, start + len(old))
    return bytes(result + body[done:])


def rewritten(data: bytes | None, content: str) -> bytes:
    new = _encode_for(data or b"", content)
    _check_size(len(new))
    if not data:
        return new
    bom, body = _split_bom(data)
    new = _split_bom(new)[1]
    return bom + (_with_endings(_as_shown(new), body, _usual_ending(body)) if b"\n" in body else new)


def _split_bom(data: bytes) -> tuple[bytes, bytes]:
    body = data.removeprefix(codecs.BOM_UTF8)
    return data[: len(data) - len(body)], body


def _as_shown(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def _usual_ending(data: bytes) -> bytes:
    return b"\r\n" if 2 * data.count(b"\r\n") > data.count(b"\n") else b"\n"


def _with_endings(new: bytes, old: bytes, usual: bytes) -> bytes:
    """A line that `old` has too keeps its ending; a new line takes that of the line above."""
    if b"\n" not in old:
        return new.replace(b"\n", usual)
    if old.count(b"\r\n") in (0, old.count(b"\n")):
        return new.replace(b"\n", _usual_ending(old))
    old_lines = _LINE.findall(old)
    endings: defaultdict[bytes, deque[bytes]] = defaultdict(deque)
    for line, ending in old_lines:
        endings[line].append(ending)
    *lines, rest = new.split(b"\n")
    result, ending = bytearray(), old_lines[0][1]
    for line in lines:
        if own := endings.get(line):
            ending = own.popleft()
        result += line + ending
    return bytes(result + rest)


def _encode(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise ToolError("The text holds half of a surrogate pair. Send whole characters.") from None


def _encode_for(data: bytes, text: str) -> bytes:
    if not text.isascii():
        try:
            data.decode()
        except UnicodeDecodeError:
            raise ToolError(
                "This file is not UTF-8, so only ASCII text can safely be written to it. "
                "Keep the edit to ASCII, or convert the file with iconv if the user wants that."
            ) from None
    return _encode(text)


def _check_size(size: int) -> None:
    if size > MAX_EDIT_BYTES:
        raise ToolError(f"The file would have {size:,} bytes, over this tool's limit of {MAX_EDIT_BYTES:,}. Use bash.")
