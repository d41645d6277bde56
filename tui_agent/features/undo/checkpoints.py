"""The checkpoints of one root. Every method blocks, and is safe beside other threads and processes."""

import fcntl
import hashlib
import math
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from tui_agent.features.undo import repository
from tui_agent.features.undo.index import Index
from tui_agent.features.undo.objects import Objects
from tui_agent.features.undo.plan import Plan, make_plan
from tui_agent.features.undo.steps import Direction, Step, Steps
from tui_agent.features.undo.writing import write_changes
from tui_agent.protocol.errors import UserError

HEARTBEAT_SECONDS = 0.25

Pauses = Sequence[tuple[float, float]]
"""The spans of `time.time()` in which a turn only waited for the model or read."""


class Abandoned(Exception):
    """The checkpoint was no longer wanted."""


class Checkpoints:
    def __init__(self, state_dir: Path, root: Path) -> None:
        self.root = root
        self._store = state_dir / "checkpoints"
        self._folder = self._store / "roots" / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self._objects = Objects(self._store)
        self._claims: dict[str, IO[str]] = {}
        """A locked file for each step that is open here. Its mtime is when the turn was last known to run."""

    def take(self, stop: threading.Event | None = None) -> None:
        """Saves the files as they are, so that the next checkpoint has little to do."""
        with self._opened(stop) as database:
            self._refresh(database, stop)

    def begin(self, step: Step, stop: threading.Event | None = None) -> None:
        with self._opened(stop) as database:
            self._refresh(database, stop)
            step.head_before, step.merging = repository.head(self.root), repository.merging(self.root)
            Steps(database).put(step, "open")
            claim = self._claims[step.id] = self._claim_file(step).open("w")
            fcntl.flock(claim, fcntl.LOCK_EX)

    def beat(self, step: Step) -> None:
        """Quick. Records that the turn still runs: what is written after the last beat is not its work."""
        with suppress(OSError):
            os.utime(self._claim_file(step))

    def finish(self, step: Step, pauses: Pauses = ()) -> None:
        if not (claim := self._claims.pop(step.id, None)):
            return
        with claim, self._opened() as database:
            steps = Steps(database)
            try:
                if self.root.is_dir():
                    self._refresh(database)
            except (OSError, UserError):
                # A lane that has landed may be removed at this very moment.
                if self.root.is_dir():
                    raise
            if self.root.is_dir():
                self._close(steps, steps.get(step.id), 0, pauses)
            else:
                steps.remove(step)
        self._objects.repack_if_grown(self._needed_blobs)

    def since(self, agent: str, prompt: int) -> tuple[list[str], bool]:
        """The agent's steps from that prompt on, newest first, and whether any more have been dropped."""
        with self._opened() as database:
            steps = Steps(database)
            if steps.ids("open"):
                self._refresh(database)
            return steps.ids("undo", agent, prompt), bool(steps.ids("dropped", agent, prompt))

    def reverse(self, direction: Direction, answers: Mapping[str, bool] | None, id: str | None = None) -> Plan:
        """Reverses the top step, or the one named, unless the plan has questions that `answers` does not settle.

        With None, nobody can answer, and whatever is in doubt is left.
        """
        with self._opened() as database:
            steps = Steps(database)
            if steps.ids("open") or steps.ids(direction):
                self._refresh(database)
                database.commit()
            if steps.ids("open"):
                raise UserError("An agent is changing files in this folder. Wait for its turn to end, or stop it.")
            stack = steps.ids(direction)
            if not stack or (id and id not in stack):
                raise UserError(f"There is nothing to {direction} in {self.root}.")
            step = steps.get(id or stack[0])
            # Files from before a merge would pass for its resolution, and drop the other side's work.
            if repository.merging(self.root) not in ("", step.merging):
                raise UserError(
                    f"A merge waits in {self.root}, and to {direction} now would drop what it brought in. "
                    "Finish it, or run git merge --abort, first."
                )
            plan = make_plan(step, direction, Index(database).lookup(), answers or {})
            if answers is None:
                plan.questions.clear()
            if not plan.questions:
                # Recorded before the first write, so that a crash among the writes loses nothing.
                steps.put(plan.reversed_step(), "redo" if direction == "undo" else "undo")
                database.commit()
                with self._objects.loading() as load:
                    plan.note_failures(write_changes(self.root, plan.writes, load))
            return plan

    @contextmanager
    def _opened(self, stop: threading.Event | None = None) -> Iterator[sqlite3.Connection]:
        with self._objects.in_use():
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                with (
                    FileLock(self._folder / "lock").acquire(cancel_check=stop.is_set if stop else None),
                    closing(sqlite3.connect(self._folder / "index.sqlite3")) as database,
                    database,
                ):
                    # Waiting for the disk would hold up each turn's first change, and a killed app loses nothing.
                    database.execute("PRAGMA synchronous = OFF")
                    if not (link := self._folder / "root").is_symlink():
                        link.symlink_to(self.root)
                    if birth := repository.birth(self.root):
                        Steps(database).belong_to(birth)
                    yield database
            except Timeout:
                raise Abandoned from None
            except sqlite3.Error as error:
                raise UserError(
                    f"The checkpoint index failed ({error}). To start afresh, delete {self._store}."
                ) from error

    def _refresh(self, database: sqlite3.Connection, stop: threading.Event | None = None) -> None:
        """Adds what has changed to every open step, and closes those whose process died."""

        def check_stop() -> None:
            if stop and stop.is_set():
                raise Abandoned

        steps = Steps(database)
        changes = Index(database).refresh(self.root, self._objects, check_stop)
        for step in steps.at("open"):
            step.absorb(changes)
            if self._is_claimed(step):
                steps.put(step, "open")
            else:
                self._close(steps, step, grace=2 * HEARTBEAT_SECONDS)

    def _is_claimed(self, step: Step) -> bool:
        with self._claim_file(step).open("a") as claim:
            try:
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def _close(self, steps: Steps, step: Step, grace: float, pauses: Pauses = ()) -> None:
        idle = [*pauses, (self._claim_file(step).stat().st_mtime + grace, math.inf)]
        self._claim_file(step).unlink()
        if not step.changes:
            return steps.remove(step)
        for path, (_, new) in step.changes.items():
            with suppress(OSError):
                if new and new.is_saved and _falls_in((self.root / path).lstat().st_ctime, idle):
                    step.foreign.append(path)
        step.head_after = repository.head(self.root)
        if step.head_after != step.head_before:
            in_history = repository.changed_between(self.root, step.head_before, step.head_after)
            step.committed = sorted(in_history & step.changes.keys())
        for undone in steps.at("redo"):
            if not undone.holds_users_edits:
                steps.remove(undone)
        steps.put(step, "undo")
        return steps.prune()

    def _claim_file(self, step: Step) -> Path:
        return self._folder / f"{step.id}.turn"

    def _needed_blobs(self) -> Iterator[str]:
        """Of all roots. One that no longer exists is forgotten."""
        for folder in list(self._folder.parent.iterdir()):
            if not (folder / "root").is_dir():
                shutil.rmtree(folder)
                continue
            with closing(sqlite3.connect(folder / "index.sqlite3")) as database:
                kept = (entry for step in Steps(database).at("open", "undo", "redo") for entry in step.entries())
                yield from (entry.blob for entry in chain(Index(database).entries(), kept) if entry.is_saved)


def _falls_in(written: float, pauses: Pauses) -> bool:
    # File times lag the clock by a tick, or by seconds where they are kept in whole seconds.
    lag = 2 if written.is_integer() else 0.05
    return any(start < written < end - lag for start, end in pauses)
