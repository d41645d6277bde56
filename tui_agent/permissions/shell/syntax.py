"""Parses shell text with tree-sitter-bash, and notices where that grammar reads it unlike bash."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_ONE_LINE = {
    "command",
    "declaration_command",
    "unset_command",
    "file_redirect",
    "redirected_statement",
    "variable_assignments",
}
_FREE_TEXT = {"string", "expansion", "heredoc_body"}
_BLANK = re.compile(rb"(?:[ \t\n]|\\\n)*")
_DELIMITER = re.compile(rb"""(['"]?)([\w.-]+)\1|\\([\w.-]+)""")
# The grammar ends a word at a carriage return too, and a redirect's target at a continued line.
_WORD_END = re.compile(rb"(?:\\\n)*(?:[ \t\n;&|<>()]|\Z)")
_WHOLE_WORDS = {"!", "{", "[", "[[", ">&-", "<&-"}
_HOLDERS_OF_WHOLE_WORDS = {"negated_command", "compound_statement", "test_command", "file_redirect"}
_MISREAD = re.compile(
    rb"\$\w*\\\n"  # Bash joins the lines first, and then finds a longer name or a substitution.
    rb"|\$[A-Za-z_]\w*\{[^\s}]*(?:,|\.\.)"  # Braces, too, can lengthen a name.
    rb"|[;&|][ \t]*(?:\\[ \t]|[\v\f]|\r(?!\n))"  # To bash such a blank is a program's name.
)
_MAX_REPAIRS = 20


@cache
def _language() -> Language:
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def parse(text: str) -> tuple[Node, bytes, bool]:
    """The tree, the source that it spans, and whether bash is sure to read that the same way."""
    from tree_sitter import Parser

    source = text.encode(errors="replace")
    for _ in range(_MAX_REPAIRS):
        root = Parser(_language()).parse(source).root_node
        nodes = list(_descendants(root))
        ends = sorted({end for node in nodes for end in _missed_line_ends(node, source)})
        if not ends:
            edges = source[: root.start_byte] + source[root.end_byte :]
            is_sure = not root.has_error and _BLANK.fullmatch(edges) and all(_is_sound(n, source) for n in nodes)
            return root, source, bool(is_sure) and not _MISREAD.search(source)
        # A repair would make a true comment of the `#` inside a word, and hide the rest of its line.
        if not all(_is_sound(node, source) for node in nodes if node.type == "comment"):
            break
        source = b";".join(source[start:end] for start, end in pairwise([0, *ends, len(source)]))
    return Parser(_language()).parse(source).root_node, source, False


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def is_whole_word(source: bytes, start: int, end: int) -> bool:
    """Whether bash, too, starts and ends a word at these places."""
    while source.endswith(b"\\\n", 0, start):
        start -= 2
    starts = start == 0 or source[start - 1] in b" \t\n;&|<>()" or source.startswith((b" ", b"\t", b"\n"), start)
    return starts and bool(_WORD_END.match(source, end))


def _descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if node.type not in ("heredoc_body", "expansion"):
            pending += node.children


def _missed_line_ends(node: Node, source: bytes) -> Iterator[int]:
    """The grammar runs a command on into the next line after a long pipeline, and before a backslash."""
    if node.type in _ONE_LINE:
        for left, right in pairwise(child for child in node.children if child.type != "comment"):
            gap = source[left.end_byte : right.start_byte + 1]
            if b"\n" in gap.replace(b"\\\n", b""):
                yield left.end_byte


def _is_sound(node: Node, source: bytes) -> bool:
    if node.type == "comment":
        before = source[: node.start_byte]
        while before.endswith(b"\\\n"):
            before = before[:-2]
        return before[-1:] in b" \t\n;&|(" and not before.endswith(b"\\ ")
    if node.type == "heredoc_redirect":
        return _heredoc_ends_alike(node, source)
    if node.type in _HOLDERS_OF_WHOLE_WORDS and not all(
        _WORD_END.match(source, child.end_byte) for child in node.children if child.type in _WHOLE_WORDS
    ):
        return False
    if node.type in ("command_substitution", "process_substitution") and _goes_on_after_heredoc(node, source):
        return False
    return node.type in _FREE_TEXT or all(
        _BLANK.fullmatch(source, left.end_byte, right.start_byte) for left, right in pairwise(node.children)
    )


def _goes_on_after_heredoc(substitution: Node, source: bytes) -> bool:
    """Bash 5.2 rewrites such a substitution and loses a `;` in it, which makes one command of two."""
    if source.find(b"<<", substitution.start_byte, substitution.end_byte) < 0:
        return False
    ends = [node.end_byte for node in _descendants(substitution) if node.type == "heredoc_end"]
    return bool(ends) and not _BLANK.fullmatch(source, min(ends), substitution.end_byte - 1)


def _heredoc_ends_alike(node: Node, source: bytes) -> bool:
    parts = {child.type: child for child in node.children}
    start, end = parts.get("heredoc_start"), parts.get("heredoc_end")
    if not start or not end or not (delimiter := _DELIMITER.fullmatch(start.text or b"")):
        return False
    # The grammar takes a first line that starts with a backslash for more arguments.
    body_start = parts.get("heredoc_body", end).start_byte
    if b"\n" in source[start.end_byte : body_start].replace(b"\\\n", b"").rstrip():
        return False
    indent = rb"\t*" if "<<-" in parts else b""
    last_line = re.compile(rb"^" + indent + re.escape(delimiter[2] or delimiter[3]) + rb"$", re.MULTILINE)
    found = last_line.search(source, start.end_byte)
    # In an unquoted body bash joins continued lines first, which can make or unmake the last line.
    joins_lines = start.text == delimiter[2] and b"\\\n" in source[start.end_byte : end.end_byte]
    return found is not None and found.end() == end.end_byte and not joins_lines
