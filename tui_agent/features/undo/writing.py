"""Puts changes on disk, without following any link."""

import os
import secrets
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tui_agent.features.undo.entries import Changes, Entry

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def write_changes(root: Path, changes: Changes, load: Callable[[str], bytes]) -> dict[str, OSError]:
    """Does all that it can, and returns why it could not do the rest."""
    failures: dict[str, OSError] = {}

    def attempt(path: str, act: Callable[[int, str, Entry], None], entry: Entry) -> None:
        try:
            with _parent_of(root, path) as parent:
                act(parent, path.rpartition("/")[2], entry)
        except OSError as error:
            failures[path] = error

    in_order = sorted(changes.items())
    for path, (old, new) in reversed(in_order):
        if old and (not new or old.is_folder != new.is_folder):
            attempt(path, _remove, old)
    for path, (_, new) in in_order:
        if new and path not in failures:
            attempt(path, lambda parent, name, entry: _put(parent, name, entry, load), new)
    return failures


@contextmanager
def _parent_of(root: Path, path: str) -> Iterator[int]:
    """The open folder that holds the path, made writable for the moment."""
    with ExitStack() as stack:
        folder = None
        for name in (str(root), *path.split("/")[:-1]):
            folder = os.open(name, _FOLDER, dir_fd=folder)
            stack.callback(os.close, folder)
        assert folder is not None
        if not (mode := os.fstat(folder).st_mode) & stat.S_IWUSR:
            os.fchmod(folder, mode | stat.S_IWUSR)
            stack.callback(os.fchmod, folder, mode)
        yield folder


def _remove(parent: int, name: str, entry: Entry) -> None:
    (os.rmdir if entry.is_folder else os.unlink)(name, dir_fd=parent)


def _put(parent: int, name: str, entry: Entry, load: Callable[[str], bytes]) -> None:
    if entry.is_folder:
        with suppress(FileExistsError):
            os.mkdir(name, 0o700, dir_fd=parent)
        folder = os.open(name, _FOLDER, dir_fd=parent)
        try:
            return os.fchmod(folder, entry.mode)
        finally:
            os.close(folder)
    data, draft = load(entry.blob), f".undo-{secrets.token_hex(6)}"
    try:
        if stat.S_ISLNK(entry.mode):
            os.symlink(data, draft, dir_fd=parent)
        else:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent), "wb") as file:
                file.write(data)
                file.flush()
                os.fchmod(file.fileno(), entry.mode)
        return os.replace(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=parent)
