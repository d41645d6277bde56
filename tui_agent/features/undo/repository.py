"""The few things that undo asks of the user's own repository. It only reads, and a plain folder answers nothing."""

import os
import subprocess
from pathlib import Path


def head(root: Path) -> str:
    return _ask(root, "rev-parse", "--verify", "-q", "HEAD").strip()


def birth(root: Path) -> int | None:
    """Tells a linked worktree from an earlier one at the same path. Git writes `commondir` only once."""
    try:
        return (_git_dir(root) / "commondir").stat().st_mtime_ns
    except (OSError, ValueError):
        return None


def merging(root: Path) -> str:
    """The commits of a merge that waits to be concluded; empty if there is none."""
    try:
        return (_git_dir(root) / "MERGE_HEAD").read_text()
    except (OSError, ValueError):
        return ""


def _git_dir(root: Path) -> Path:
    if (pointer := root / ".git").is_dir():
        return pointer
    return root / os.fsdecode(pointer.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")


def tracked(root: Path) -> str:
    """Every tracked path, with a NUL on both sides."""
    return "\0" + _ask(root, "ls-files", "-z")


def changed_between(root: Path, old: str, new: str) -> set[str]:
    """Either commit is empty on a branch that has none yet."""
    command = ("diff-tree", old, new) if old and new else ("ls-tree", old or new)
    return set(_ask(root, command[0], "-r", "--name-only", "-z", *command[1:], "--").split("\0"))


def _ask(root: Path, *arguments: str) -> str:
    if not (root / ".git").exists():
        return ""
    done = subprocess.run(
        ["git", "--git-dir=.git", "-c", "core.fsmonitor=", *arguments],
        cwd=root,
        env={name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    return os.fsdecode(done.stdout)
