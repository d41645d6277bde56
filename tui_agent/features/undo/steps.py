"""The undo and redo stacks of one root."""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from tui_agent.features.undo.entries import Change, Changes, Entry

MAX_STEPS = 100
MAX_HISTORY_BYTES = 500 * 10**6

Direction = Literal["undo", "redo"]
Place = Literal["open", "undo", "redo", "dropped"]


@dataclass(slots=True)
class Step:
    """What one turn, or one `!` command, did to the files."""

    id: str
    label: str
    agent: str
    prompt: int
    """The history entry of the agent's latest prompt when it began."""
    head_before: str = ""
    head_after: str = ""
    changes: Changes = field(default_factory=dict)
    """What the next undo or redo reverses."""
    left: Changes = field(default_factory=dict)
    """What the last undo or redo left alone. The one after the next takes it up again."""
    committed: list[str] = field(default_factory=list)
    """Changed paths that also differ between the two heads."""
    foreign: list[str] = field(default_factory=list)
    """Changed paths that were last written while the turn ran no changing call, so probably by someone else."""
    holds_users_edits: bool = False
    merging: str = ""
    """The merge that was waiting when it began."""

    def absorb(self, changes: Changes) -> None:
        for path, change in changes.items():
            old = self.changes.pop(path, change).old
            if old != change.new:
                self.changes[path] = Change(old, change.new)

    def entries(self) -> Iterator[Entry]:
        return (entry for part in (self.changes, self.left) for change in part.values() for entry in change if entry)


class Steps:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute(
            """CREATE TABLE IF NOT EXISTS steps (
                position INTEGER PRIMARY KEY AUTOINCREMENT,
                id TEXT UNIQUE, place TEXT, agent TEXT, prompt INTEGER, bytes INTEGER, step TEXT)"""
        )

    def put(self, step: Step, place: Place) -> None:
        """On top of that stack."""
        text = json.dumps({name: getattr(step, name) for name in Step.__dataclass_fields__})
        self._database.execute(
            "REPLACE INTO steps (id, place, agent, prompt, bytes, step) VALUES (?, ?, ?, ?, ?, ?)",
            (step.id, place, step.agent, step.prompt, sum(entry.size for entry in step.entries()), text),
        )

    def remove(self, step: Step) -> None:
        self._database.execute("DELETE FROM steps WHERE id = ?", (step.id,))

    def ids(self, place: Place, agent: str | None = None, since: int = 0) -> list[str]:
        """Top first. With an agent, only its steps from that prompt on."""
        rows = self._database.execute(
            """SELECT id FROM steps WHERE place = ?1 AND (?2 IS NULL OR agent = ?2) AND prompt >= ?3
               ORDER BY position DESC""",
            (place, agent, since),
        )
        return [id for (id,) in rows]

    def get(self, id: str) -> Step:
        fields = json.loads(self._database.execute("SELECT step FROM steps WHERE id = ?", (id,)).fetchone()[0])
        return Step(**fields | {"changes": _changes(fields["changes"]), "left": _changes(fields["left"])})

    def at(self, *places: Place) -> Iterator[Step]:
        return (self.get(id) for place in places for id in self.ids(place))

    def belong_to(self, birth: int) -> None:
        """Drops the steps of an earlier worktree at the same path, whose work may have landed since."""
        database = self._database
        database.execute("CREATE TABLE IF NOT EXISTS worktree (birth INTEGER)")
        if database.execute("SELECT birth FROM worktree").fetchone() != (birth,):
            database.execute("UPDATE steps SET place = 'dropped', step = NULL WHERE place IN ('undo', 'redo')")
            database.execute("REPLACE INTO worktree (rowid, birth) VALUES (1, ?)", (birth,))
            database.commit()

    def prune(self) -> None:
        """The newest step always stays. A dropped one leaves its row, so that a rewind can say that it is gone."""
        rows = self._database.execute(
            "SELECT id, bytes FROM steps WHERE place IN ('undo', 'redo') ORDER BY position DESC"
        ).fetchall()
        total = 0
        for newer, (id, size) in enumerate(rows):
            total += size
            if newer and (newer >= MAX_STEPS or total > MAX_HISTORY_BYTES):
                self._database.execute("UPDATE steps SET place = 'dropped', step = NULL WHERE id = ?", (id,))


def _changes(stored: dict[str, Any]) -> Changes:
    return {path: Change(*(Entry(*side) if side else None for side in sides)) for path, sides in stored.items()}
