"""Finds the `@path` imports in Markdown."""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"[\s>]*+(`{3,}+(?!.*`)|~{3,}+)(.*)")
_CODE_SPAN = re.compile(r"``.{1,500}?``|`[^`]*+`")
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s`]){1,1000})")


def imports_in(text: str) -> Iterator[str]:
    """Code is left out, and so is the punctuation of the sentence around a path."""
    fence = ""
    for line in text.split("\n"):
        mark = _FENCE.match(line)
        if fence:
            fence = "" if mark and mark[1].startswith(fence) and not mark[2].strip() else fence
        elif mark:
            fence = mark[1]
        elif "@" in line:
            for written in _IMPORT.findall(_CODE_SPAN.sub(" ", line)):
                yield written.partition("#")[0].rstrip(".,;:!?)*").replace("\\ ", " ")
