"""Keeps a missing name from being created in a sandbox, which can only mount over what exists.

An empty folder takes the name, since git does not list one. Its sticky bit tells it from a folder of the user's.
"""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def occupied(path: Path) -> Iterator[None]:
    """Removing a folder undoes every mount over it, so only the last of its users, in any app, removes it."""
    descriptor = _share(path)
    try:
        yield
    finally:
        if descriptor is not None:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.rmdir()
            os.close(descriptor)


def _share(path: Path) -> int | None:
    """None if the name belongs to something real."""
    while True:
        with suppress(FileExistsError):
            path.mkdir(0o755 | stat.S_ISVTX)
        with suppress(FileNotFoundError):
            mode = path.lstat().st_mode
            if not (stat.S_ISDIR(mode) and mode & stat.S_ISVTX):
                return None
            descriptor = os.open(path, os.O_RDONLY)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), path.lstat()):
                    return descriptor
            os.close(descriptor)
