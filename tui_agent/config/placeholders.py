"""`${NAME}` in a setting's text."""

import re
from collections.abc import Callable

_PLACEHOLDER = re.compile(r"\$\{(\w+)}")


def names_in(text: str) -> list[str]:
    return _PLACEHOLDER.findall(text)


def filled(text: str, value_of: Callable[[str], str]) -> str:
    """In one pass, so a value that looks like a placeholder stays as it is."""
    return _PLACEHOLDER.sub(lambda found: value_of(found[1]), text)
