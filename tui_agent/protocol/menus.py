"""What a slash command can put on screen, so that a feature needs no widget of its own."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class CommandInfo:
    name: str
    """Without the slash."""
    description: str
    argument_hint: str = ""


@dataclass(frozen=True, slots=True)
class MenuItem:
    label: str
    detail: str = ""
    command: str = ""
    """Submitted on Enter, such as `/resume 3f2a`. An item without one is only there to be read."""
    delete_command: str = ""
    """Submitted when the user presses Delete or Ctrl+D and confirms."""


@dataclass(frozen=True, slots=True)
class Menu:
    """A list that typing filters."""

    title: str
    items: tuple[MenuItem, ...]
    hint: str = ""
    """A line under the list; when there are no items, it says how to get some."""


@dataclass(frozen=True, slots=True)
class Page:
    """Plain, preformatted text in a scrollable dialog."""

    title: str
    text: str
