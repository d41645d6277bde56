"""Fills in a skill's text in one pass, so that nothing that is put in is read as a placeholder or a command."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tui_agent.features.skills.skill import INLINE_COMMAND

_PLACEHOLDER = (
    r"(?P<escape>\\?)\$(?:ARGUMENTS\[(?P<index>\d{1,4})\]|(?P<digits>\d{1,4})(?!\d)"
    r"|\{(?P<variable>CLAUDE_\w+)\}|(?P<name>[^\W\d][\w-]*))"
)
_IN_TEXT = re.compile(f"{INLINE_COMMAND}|{_PLACEHOLDER}")
_IN_SHELL = re.compile(rf"""{_PLACEHOLDER}|(?P<quote>["'])|\\[^$]""")
# Inside these, quotes do not mean what they mean outside.
_NESTED_QUOTING = re.compile(r"\$[('\[]|\$\{(?!\w+\})|<<|\(\(|\[\[|(?<!\S)#")


@dataclass(frozen=True, slots=True)
class Inline:
    command: str
    holds_odd_argument: bool
    """An argument with shell characters went into it, in quotes."""
    must_be_seen: bool
    """Those quotes may not hold."""


class Template:
    def __init__(self, arguments: str, names: Sequence[str], variables: Mapping[str, str]) -> None:
        self._arguments = arguments.strip()
        self._words = _split(self._arguments)
        self._named = {name: "".join(self._words[index : index + 1]) for index, name in enumerate(names)}
        self._variables = variables
        self._used_arguments = False

    def fill(self, body: str) -> list[str | Inline]:
        pieces: list[str | Inline] = []
        end = 0
        for match in _IN_TEXT.finditer(body):
            pieces.append(body[end : match.start()])
            end = match.end()
            if command := match["command"] or match["script"]:
                pieces.append(self._inline(command.strip()))
            else:
                value, rest = self._value(match)
                pieces.append((value or "") + rest)
        pieces.append(body[end:])
        if self._arguments and not self._used_arguments:
            pieces.append(f"\n\nARGUMENTS: {self._arguments}")
        return pieces

    def _value(self, match: re.Match[str]) -> tuple[str | None, str]:
        """What a placeholder stands for, if anything, and the text that stays as written."""
        value, rest = None, ""
        position = match["index"] or match["digits"]
        if match["variable"]:
            value = self._variables.get(match["variable"])
        elif position:
            value = self._words[int(position)] if int(position) < len(self._words) else None
        else:
            # A hyphen may be part of the name, or follow it.
            name = match["name"] if match["name"] in self._named else match["name"].partition("-")[0]
            value, rest = self._arguments if name == "ARGUMENTS" else self._named.get(name), match["name"][len(name) :]
        if match["escape"] and (position or value is not None):
            return None, match.group()[1:]
        if value is None:
            return None, match.group()
        self._used_arguments |= not match["variable"]
        return value, rest

    def _inline(self, command: str) -> Inline:
        open_quote, odd = "", False

        def replace(match: re.Match[str]) -> str:
            nonlocal open_quote, odd
            if match["quote"] and open_quote in ("", match["quote"]):
                open_quote = "" if open_quote else match["quote"]
            if match["escape"] is None:
                # A backslash escapes nothing in single quotes.
                open_quote = "" if open_quote == "'" and match.group() == "\\'" else open_quote
                return match.group()
            value, rest = self._value(match)
            if not value:
                return rest
            is_several = not open_quote and (match["name"] or "").startswith("ARGUMENTS")
            words = self._words if is_several else [value]
            if all(shlex.quote(word) == word for word in words):
                return " ".join(words) + rest
            odd |= not match["variable"]
            return f"{open_quote}{shlex.join(words)}{open_quote}{rest}"

        filled = _IN_SHELL.sub(replace, command)
        return Inline(filled, odd, must_be_seen=odd and bool(_NESTED_QUOTING.search(command)))


def _split(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError:
        # Prose, with an apostrophe.
        return arguments.split()
