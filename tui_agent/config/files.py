"""Reading small configuration files, and changing JSON ones without losing another writer's change."""

import hashlib
import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tui_agent.config.folders import state_dir
from tui_agent.protocol.errors import UserError
from tui_agent.system.atomic import write_atomically
from tui_agent.system.locks import Busy, locked

MAX_FILE_BYTES = 2**20
_LOCK_SECONDS = 20
Stamp = tuple[int, ...]


def stamp_of(path: Path) -> Stamp:
    """It changes whenever the file does, and is empty if there is none."""
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino


def read_text(path: Path, errors: str = "strict", limit: int = MAX_FILE_BYTES) -> str | None:
    """None if there is no such file."""
    try:
        mode = path.stat().st_mode
        # The sandbox holds the name of a missing file with such a folder: see workspace/placeholders.py.
        if stat.S_ISDIR(mode) and mode & stat.S_ISVTX and not os.listdir(path):
            return None
        # Opening a pipe or a device could block for ever.
        if not stat.S_ISREG(mode):
            raise UserError(f"{path} is not a regular file.")
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise UserError(f"{path} is larger than the limit of {limit // 2**20} MiB.")
        text = data.decode("utf-8-sig", errors)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if "\0" in text:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def read_json(path: Path) -> dict[str, Any] | None:
    """None if there is no such file. A blank one counts as `{}`."""
    text = read_text(path)
    if text is None:
        return None
    try:
        data = json.loads(text, object_pairs_hook=_without_repeats) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {error.lineno}, column {error.colno}: {error.msg}. "
            "It must be plain JSON, with no comments or trailing commas."
        ) from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: {error}.") from error
    if not isinstance(data, dict):
        raise UserError(f"{path} must hold one JSON object, in braces.")
    return data


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # JSON parsers keep the last, which would silently drop a first list of deny rules.
    data: dict[str, Any] = {}
    for key, value in pairs:
        if key in data:
            raise ValueError(f'the key "{key}" appears twice; keep one')
        data[key] = value
    return data


def state_file_for(path: Path, kind: str, suffix: str) -> Path:
    """A file in the state folder that stands for `path`, however that is reached."""
    name = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:32]
    return state_dir() / kind / f"{name}{suffix}"


@contextmanager
def editing_json(path: Path, *, private: bool = False) -> Iterator[dict[str, Any]]:
    """Yield the file's data under a lock, then save it. A `private` file is readable by the user alone."""
    lock = state_file_for(path, "locks", ".lock")
    try:
        state_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(lock, timeout=_LOCK_SECONDS):
            data = read_json(path) or {}
            yield data
            content = (json.dumps(data, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
            if len(content) > MAX_FILE_BYTES:
                raise UserError(f"Cannot save {path}: it would be larger than the limit of 1 MiB.")
            _replace(Path(os.path.realpath(path)), content, private)
    except Busy as error:
        raise UserError(f"Cannot save {path}: another tui-agent keeps it locked.") from error
    except OSError as error:
        raise UserError(f"Cannot save {path}: {error.strerror} ({error.filename or path}).") from error


def _replace(target: Path, content: bytes, private: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() and not private else 0o600
    write_atomically(target, content, mode=mode)
