"""One shell word: quotes, variables, braces, the tilde and globs."""

import codecs
import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

MAX_EXPANSION = 2_000
_MAX_PATTERN = 300
_MAX_GLOB_LEVELS = 4
HOLE = "\0"
"""Stands for a part of a word that is only known at run time."""

_VARIABLE = r"\$(?:(?P<name>[A-Za-z_]\w*|[\d?$!#@*-])|\{(?P<braced>\w+)\})"
_TOKEN = re.compile(
    rf"""\\(?P<escaped>.)|'(?P<single>[^']*)'|\$'(?P<ansi>(?:\\.|[^\\'])*)'|\$?"(?P<double>(?:\\.|[^\\"])*)"|"""
    rf"""{_VARIABLE}|(?P<stray>\$[(\[{{]|[`'" \t\n;&|<>()])|(?P<bare>[\w/.-]+|.)""",
    re.DOTALL | re.ASCII,
)
_QUOTED_TOKEN = re.compile(
    rf"""\\(?P<escaped>[$`"\\\n])|{_VARIABLE}|(?P<stray>\$[(\[{{]|`)|(?P<single>[^\\$`]+|.)""", re.DOTALL | re.ASCII
)
_ASSIGNED_NAME = re.compile(r"(?:\\\n)*[A-Za-z_](?:[\w+]|\\\n)*=", re.ASCII)
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
# Quoted characters that would otherwise expand are parked on lone surrogates, which shell text cannot hold.
_PARK = {ord(character): 0xD800 + index for index, character in enumerate("*?[]{},~")}
_UNPARK = {parked: character for character, parked in _PARK.items()}
_UNPARK_AS_GLOB = {parked: glob.escape(chr(character)) for character, parked in _PARK.items()}


@dataclass(frozen=True, slots=True)
class Word:
    source: str
    value: str
    """Without quotes, with variables filled in, and before braces and globs expand."""
    misread: bool = False
    """It holds shell syntax that the parser overlooked."""

    @classmethod
    def literal(cls, text: str) -> "Word":
        return cls(text, text.translate(_PARK))

    def with_hole(self, marker: str) -> "Word":
        """The word as `xargs -I` or `find -exec` passes it on."""
        return Word(self.source, self.text.replace(marker, HOLE)) if marker in self.text else self

    @property
    def text(self) -> str:
        return self.value.translate(_UNPARK)

    @property
    def is_dynamic(self) -> bool:
        return HOLE in self.value

    @property
    def plain(self) -> str:
        return self.source if self.is_dynamic or " " in self.value else self.text


UNKNOWN = Word("...", HOLE)


def read_word(source: str, masked: str, variables: Mapping[str, str]) -> Word:
    """`masked` is the source with a HOLE in place of each substitution."""
    value, misread = _unquote(masked, _TOKEN, variables)
    return Word(source, value, misread)


def _unquote(text: str, tokens: re.Pattern[str], variables: Mapping[str, str]) -> tuple[str, bool]:
    pieces, misread = [], False
    assignment = _ASSIGNED_NAME.match(text)
    for token in tokens.finditer(text):
        kind = token.lastgroup or ""
        piece = token[kind]
        if kind == "double":
            piece, inner_misread = _unquote(piece, _QUOTED_TOKEN, variables)
            misread |= inner_misread
        elif kind in ("name", "braced"):
            piece = variables.get(piece, HOLE)
            if tokens is _TOKEN and re.search(r"[\s*?\[]|^$", piece):
                piece = HOLE
        elif kind == "ansi":
            is_simple = re.fullmatch(r"(?:[ -\[\]-~]|\\[abfnrtv\\'\"]|\\x[0-7][\da-fA-F]|\\[01][0-7]{2})*", piece)
            piece = codecs.decode(piece, "unicode_escape") if is_simple else HOLE
        elif kind == "escaped" and piece == "\n":
            piece = ""
        elif kind == "stray":
            piece, misread = HOLE, True
        elif kind == "bare" and piece == "~":
            piece = _tilde(text, token.start(), assignment)
        pieces.append(piece if kind == "bare" else piece.translate(_PARK))
    return "".join(pieces), misread


def _tilde(text: str, at: int, assignment: re.Match[str] | None) -> str:
    """Bash fills it in at the start of a word, and also in any word that looks like an assignment: `dd of=~/x`."""
    follower = text[at + 1 : at + 2]
    if at == 0:
        return "~" if follower in ("", "/") else HOLE
    if assignment and (at == assignment.end() or text[at - 1] == ":"):
        is_plain = follower in ("", "/") and at == assignment.end() and "{" not in text
        return os.path.expanduser("~").translate(_PARK) if is_plain else HOLE
    if text[at - 1] == "\n":
        return HOLE
    # After a brace or a comma it may yet come to stand first.
    return "~" if text[at - 1] in "{,}" else "~".translate(_PARK)


def expand(word: Word, cwd: str | None) -> list[str]:
    """The arguments that the word becomes. One that cannot be known holds a HOLE."""
    pending = [word.value]
    arguments: list[str] = []
    while pending:
        if len(pending) + len(arguments) > MAX_EXPANSION:
            return [HOLE]
        value = pending.pop()
        if len(value) > _MAX_PATTERN and re.search(r"[{*?\[]", value):
            arguments.append(HOLE)
        elif braces := _BRACES.search(value):
            pending += [value[: braces.start()] + part + value[braces.end() :] for part in braces[1].split(",")[::-1]]
        elif re.search(r"\{.*(?:\.\.|,).*\}", value) or re.match(r"~[^/]", value):
            arguments.append(HOLE)
        else:
            home = os.path.expanduser("~").translate(_PARK)
            arguments += _matches(home + value[1:] if value.startswith("~") else value, cwd)
    return arguments


def _matches(value: str, cwd: str | None) -> list[str]:
    text = value.translate(_UNPARK)
    if HOLE in value or cwd is None or not re.search(r"[*?]|\[.*\]", value):
        return [text]
    if re.search(r"\[[\^:=.]|\[.*\[[:=.]", value):
        return [HOLE]  # Python reads these classes differently.
    if sum(bool(re.search(r"[*?\[]", part)) for part in value.split("/")) > _MAX_GLOB_LEVELS:
        return [HOLE]
    found = list(islice(glob.iglob(value.translate(_UNPARK_AS_GLOB), root_dir=cwd), MAX_EXPANSION + 1))
    return [HOLE] if len(found) > MAX_EXPANSION else sorted(found) or [text]
