"""A unified diff as numbered, tinted lines."""

import re
from collections.abc import Iterator

from tui_agent.ui.chat.code import split_lines
from tui_agent.ui.chat.lines import Line, Spans
from tui_agent.ui.text import printable

_HUNK = re.compile(r"^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@", re.MULTILINE)
_SIGNS = {"+": ("added", "success"), "-": ("removed", "error"), " ": ("", "")}


def diff_lines(diff: str, margin: Spans = (), *, name_files: bool = True) -> Iterator[Line]:
    highest = (max(old + removed, new + added) for old, removed, new, added in map(_ranges, _HUNK.finditer(diff)))
    digits = len(str(max(highest, default=0)))
    old = old_left = new = new_left = 0
    old_name, follows_hunk = "", False

    def note(text: str, style: str) -> Line:
        return Line(printable(text), style, lead=margin, hang=margin, verbatim=True)

    for source in split_lines(diff):
        sign = source[:1] or " "
        # The counts tell a removed line that starts with two dashes from a file's header.
        if (old_left > 0 or new_left > 0) and sign in _SIGNS:
            tint, colour = _SIGNS[sign]
            mark = (f"{sign} ", f"{tint} {colour} bold")
            lead = (*margin, (f" {old if sign == '-' else new:>{digits}} ", f"{tint} muted"), mark)
            hang = (*margin, (f" {'↪':>{digits}} ", f"{tint} faint"), mark)
            yield Line(printable(source[1:].removesuffix("\r")), tint, lead=lead, hang=hang, verbatim=True)
            if sign != "+":
                old, old_left = old + 1, old_left - 1
            if sign != "-":
                new, new_left = new + 1, new_left - 1
        elif hunk := _HUNK.match(source):
            old, old_left, new, new_left = _ranges(hunk)
            if follows_hunk:
                yield Line(f" {'⋮':>{digits}}", "muted", lead=margin, decoration=True)
            follows_hunk = True
        elif source.startswith("--- ") and not old_name:
            old_name = source[4:].removeprefix("a/")
        elif source.startswith("+++ ") and old_name:
            if follows_hunk:
                yield Line()
            if name_files or follows_hunk:
                yield note(_title(old_name, source[4:].removeprefix("b/")), "bold")
            old_name, follows_hunk = "", False
        else:
            yield note(source, _SIGNS.get(sign, ("muted",))[0])
    if old_name:
        yield note(f"--- {old_name}", "muted")


def _ranges(hunk: re.Match[str]) -> tuple[int, int, int, int]:
    old, removed, new, added = map(int, hunk.groups("1"))
    return old, removed, new, added


def _title(old: str, new: str) -> str:
    if old == "/dev/null":
        return f"{new} (new file)"
    if new == "/dev/null":
        return f"{old} (deleted)"
    return new if old == new else f"{old} → {new}"
