"""What one agent has seen of each file, and the news when one of them changes."""

import asyncio
import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tui_agent.agent.agent import Agent
from tui_agent.agent.consent import reads_freely
from tui_agent.config.files import stamp_of
from tui_agent.features.files.diff import compare
from tui_agent.features.files.disk import fingerprint
from tui_agent.features.files.notebooks import is_notebook
from tui_agent.features.files.splice import MAX_EDIT_BYTES

MAX_WATCHED = 200
MAX_KEPT_BYTES = 200_000
MAX_DIFF_CHARS = 2_000
MAX_NEWS_CHARS = 6_000
_SEEN = "files.seen:"


@dataclass(frozen=True, slots=True)
class Snapshot:
    stamp: tuple[int, ...] | None
    """From before the content was read. None has it read again."""
    digest: str
    """Empty if the file is gone."""
    content: bytes | None = None
    """Only of a small text file."""

    @classmethod
    def of(cls, data: bytes, stamp: tuple[int, ...] | None = None) -> "Snapshot":
        return cls(stamp, fingerprint(data), data if len(data) <= MAX_KEPT_BYTES and b"\0" not in data else None)


def take_snapshot(path: Path) -> Snapshot:
    stamp = stamp_of(path)
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                if os.fstat(file.fileno()).st_size <= MAX_KEPT_BYTES:
                    return Snapshot.of(file.read(), stamp)
                return Snapshot(stamp, hashlib.file_digest(file, "sha256").hexdigest())
    return Snapshot(stamp, "")


def fingerprint_seen(agent: Agent, path: Path) -> str | None:
    """Of the file as the model last read or wrote it whole. News of a change does not move it."""
    seen: str | None = agent.state.get(f"{_SEEN}{path}")
    return seen


class SeenFiles:
    def __init__(self, agent: Agent) -> None:
        paths = [Path(key.removeprefix(_SEEN)) for key in agent.state.keys(_SEEN)[-MAX_WATCHED:]]
        self._known = {path: Snapshot(None, fingerprint_seen(agent, path) or "") for path in paths}
        """Each file as the model last heard of it, the most recent last."""

    def note(self, agent: Agent, path: Path, snapshot: Snapshot, *, is_whole: bool = True) -> None:
        if is_whole:
            agent.state.set(f"{_SEEN}{path}", snapshot.digest)
        self._known.pop(path, None)
        self._known[path] = snapshot
        if len(self._known) > MAX_WATCHED:
            del self._known[next(iter(self._known))]

    def is_as_seen(self, agent: Agent, path: Path) -> bool:
        """Whether the model knows all that the file holds now."""
        if (seen := fingerprint_seen(agent, path)) is None:
            return False
        if (known := self._known.get(path)) and known.stamp == stamp_of(path):
            return known.digest == seen
        with suppress(OSError):
            return path.stat().st_size <= MAX_EDIT_BYTES and take_snapshot(path).digest == seen
        return False

    def forget(self, agent: Agent) -> None:
        self._known.clear()
        agent.state.forget(_SEEN)

    async def news(self, agent: Agent) -> str:
        touched = [path for path, known in self._known.items() if known.stamp != stamp_of(path)]
        if not touched:
            return ""
        snapshots = await asyncio.to_thread(lambda: {path: take_snapshot(path) for path in touched})
        lines: list[str] = []
        for path, snapshot in snapshots.items():
            room = MAX_NEWS_CHARS - sum(map(len, lines))
            lines += filter(None, [await self.news_of(agent, path, snapshot, min(room, MAX_DIFF_CHARS))])
        # Only now, so that Esc loses no news.
        self._known.update(snapshots)
        return "\n".join(lines)

    async def news_of(self, agent: Agent, path: Path, now: Snapshot, room: int = MAX_DIFF_CHARS) -> str:
        known, name = self._known.get(path), agent.workspace.show(path)
        if known is None or known.digest == now.digest or _has_left(agent, path):
            return ""
        if not now.digest:
            return f"{name} was deleted or moved since you saw it."
        changed = f"{name} was changed since you saw it, by the user, a hook or a command"
        # Consent to read a secret once does not cover what it holds later.
        has_text = known.content is not None and not is_notebook(name) and room > 0 and reads_freely(agent, path)
        if not has_text or now.content is None:
            return f"{changed}."
        diff = await asyncio.to_thread(compare, name, known.content, now.content)
        hunks = diff.text[diff.text.find("\n@@") :].rstrip("\n")
        return f"{changed}:{hunks}" if 0 < len(hunks) <= room else f"{changed} ({diff.summary})."


def _has_left(agent: Agent, path: Path) -> bool:
    """The files of a lane that has landed are gone, which is no news."""
    return not path.is_relative_to(agent.workspace.root) and not os.path.exists(path)
