"""What the store knows of each task's work: its flags, opinions, attempts and reverts. It outlives lanes and teams."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tui_agent.parallel.review.flag import Flag
from tui_agent.protocol.messages import valid_unicode
from tui_agent.protocol.review import Opinion, ViewedMark
from tui_agent.store.codec import dump, restore
from tui_agent.store.database import Store

AttemptState = Literal["", "pending", "working", "passed", "failed", "picked", "dropped", "cleared"]
"""`dropped` was not picked, or its task ended or began anew. The task's own work has no state but `cleared`: the app
picked it, and is to land it unasked."""
Digests = dict[str, str]
"""Of each file's patch, by its path."""

_TABLES = [
    [
        """CREATE TABLE task_work (
            task INTEGER NOT NULL, attempt INTEGER NOT NULL, state TEXT NOT NULL, record TEXT NOT NULL,
            PRIMARY KEY (task, attempt))""",
        "CREATE INDEX task_work_by_state ON task_work (state)",
        "CREATE TABLE task_reverts (target TEXT PRIMARY KEY, record TEXT NOT NULL)",
        "CREATE TABLE first_failures (lane_id TEXT PRIMARY KEY, digests TEXT NOT NULL)",
        "CREATE TABLE viewed_files (review TEXT, path TEXT, digest TEXT, PRIMARY KEY (review, path))",
    ],
]


@dataclass(frozen=True, slots=True)
class Stint:
    """A stretch of an agent's transcript that it spent on the work."""

    agent: str
    name: str
    after: int
    until: int | None = None


@dataclass(frozen=True, slots=True)
class Work:
    """A task's work, or one attempt at it. The picked attempt's becomes the task's."""

    task: int
    attempt: int = 0
    """0 for the task's own."""
    state: AttemptState = ""
    who: str = ""
    """The teammate that last had it."""
    lane: str = ""
    note: str = ""
    """These two are an attempt's. The board has the task's."""
    message: str = ""
    """For its commit."""
    flags: tuple[Flag, ...] = ()
    added: int = 0
    removed: int = 0
    digests: Digests = field(default_factory=dict)
    tree: str = ""
    check: str = ""
    """These six describe the work as it was last offered for landing."""
    waits: str = ""
    """Why it is, or last was, in review: a short phrase."""
    opinions: tuple[Opinion, ...] = ()
    objections: int = 0
    """How often the reviewer has sent it back."""
    feedback: str = ""
    """What whoever takes it next must hear."""
    is_awaited: bool = False
    """The user sent it back, and so gets to see what became of it."""
    returns: int = 0
    """How often it came back from a review or a revert."""
    stints: tuple[Stint, ...] = ()
    cost: float | None = 0.0
    """Of the stints that have ended, in dollars. None if a price is unknown."""
    review_cost: float | None = 0.0
    was_denied: bool = False
    """A call that might have changed something, since the work was last taken."""
    has_edited: bool = False
    """Noted only outside git, where no lane can tell. A command does not count, as it may only have run the tests."""

    @property
    def is_held(self) -> bool:
        return any(flag.holds for flag in self.flags)

    @property
    def name(self) -> str:
        """As commands take it: `3`, or `3.2` for an attempt."""
        return f"{self.task}.{self.attempt}" if self.attempt else str(self.task)


@dataclass(frozen=True, slots=True)
class TakenBack:
    """A revert, from the moment that it was asked for."""

    task: int
    landed: str
    """The task's commit, as its landing recorded it."""
    target: str
    """That commit as it stood on the base by then."""
    why: str
    commit: str = ""
    """The revert's own. Empty until it has landed and the task is open again."""


def plus(one: float | None, other: float | None) -> float | None:
    return None if one is None or other is None else one + other


class ReviewRecords:
    def __init__(self, store: Store) -> None:
        self.store = store
        store.migrate("reviews", _TABLES)

    def work(self, task: int, attempt: int = 0) -> Work:
        """An empty one if nothing is known."""
        return next(iter(self._works("task = ? AND attempt = ?", task, attempt)), Work(task, attempt))

    def by_task(self) -> dict[int, Work]:
        return {each.task: each for each in self._works("attempt = 0")}

    def attempts(self, task: int) -> list[Work]:
        return self._works("task = ? AND attempt > 0", task)

    def attempts_in(self, *states: AttemptState) -> list[Work]:
        return self._works(f"state IN ({', '.join('?' for _ in states)})", *states)

    def unpicked_cost(self, task: int) -> float:
        """The part of the task's cost that went on attempts that failed or were not picked."""
        return sum(each.cost or 0.0 for each in self.attempts(task) if each.state in ("failed", "dropped"))

    def change(self, task: int, attempt: int = 0, /, **fields: Any) -> Work:
        return self.update(task, attempt, lambda work: replace(work, **fields))

    def update(self, task: int, attempt: int, changed: Callable[[Work], Work]) -> Work:
        with self.store.transaction():
            work = changed(self.work(task, attempt))
            insert = "INSERT OR REPLACE INTO task_work VALUES (?, ?, ?, ?)"
            self.store.execute(insert, task, attempt, work.state, dump(work))
        return work

    def reverts(self) -> list[TakenBack]:
        """Oldest first."""
        rows = self.store.execute("SELECT record FROM task_reverts ORDER BY rowid")
        return [restore(TakenBack, row[0], "a revert") for row in rows]

    def note_revert(self, revert: TakenBack) -> None:
        self.store.execute("INSERT OR REPLACE INTO task_reverts VALUES (?, ?)", revert.target, dump(revert))

    def first_failure(self, lane_id: str) -> Digests | None:
        """The lane's work as it was when a check first failed on it."""
        text = self.store.value("SELECT digests FROM first_failures WHERE lane_id = ?", lane_id)
        return None if text is None else dict(restore(Digests, text, "a failed check"))

    def note_failure(self, lane_id: str, digests: Digests) -> None:
        self.store.execute("INSERT OR IGNORE INTO first_failures VALUES (?, ?)", lane_id, dump(digests))

    def forget_failure(self, lane_id: str) -> None:
        self.store.execute("DELETE FROM first_failures WHERE lane_id = ?", lane_id)

    def viewed(self, review: str) -> Digests:
        """`review` is a `Review.id`."""
        return dict(self.store.execute("SELECT path, digest FROM viewed_files WHERE review = ?", review).fetchall())

    def mark_viewed(self, review: str, mark: ViewedMark) -> None:
        path, digest = valid_unicode(mark.path), valid_unicode(mark.digest) if mark.viewed else ""
        self.store.execute("INSERT OR REPLACE INTO viewed_files VALUES (?, ?, ?)", review, path, digest)

    def _works(self, where: str, *values: object) -> list[Work]:
        rows = self.store.execute(f"SELECT task, record FROM task_work WHERE {where} ORDER BY task, attempt", *values)
        return [restore(Work, row[1], f"the work on task #{row[0]}") for row in rows]
