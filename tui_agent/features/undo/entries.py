"""What a checkpoint knows of one path. Paths are relative to the root, with slashes."""

import stat
from collections.abc import Iterator
from typing import NamedTuple


class Entry(NamedTuple):
    mode: int
    """Type and permissions, as `lstat` gives them; 0 for something that checkpoints do not cover."""
    blob: str = ""
    """The id of a file's bytes or a link's target. For what is not covered, a mark that changes when it does."""
    size: int = 0

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_saved(self) -> bool:
        return bool(self.mode and self.blob)


class Change(NamedTuple):
    """None means that nothing is there."""

    old: Entry | None
    new: Entry | None

    @property
    def is_of_folder(self) -> bool:
        return all(entry.is_folder for entry in self if entry)


Changes = dict[str, Change]


def joined(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def parents(path: str) -> Iterator[str]:
    """Nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path
