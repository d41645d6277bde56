"""The schedules in the store, and the claim that lets each due instant fire once."""

import re
import secrets
from dataclasses import dataclass
from itertools import islice, takewhile

from tui_agent.features.cron.clock import Clock, full_time, instants
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.messages import valid_unicode
from tui_agent.store.database import Store
from tui_agent.store.inbox import Inbox

MAX_SCHEDULES = 50
MAX_PROMPT_CHARS = 10_000
MAX_COUNTED_MISSES = 100
LATE_SECONDS = 90
_TABLES = [
    [
        """CREATE TABLE schedules (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
            cron TEXT NOT NULL, zone TEXT NOT NULL, prompt TEXT NOT NULL, recurring INTEGER NOT NULL,
            run TEXT, due REAL NOT NULL, paused INTEGER NOT NULL DEFAULT 0,
            item INTEGER, fired_for REAL, missed INTEGER NOT NULL DEFAULT 0, ran REAL)""",
    ],
]


@dataclass(frozen=True, slots=True)
class Schedule:
    id: int
    conversation: str
    cron: str
    zone: str
    prompt: str
    recurring: bool
    run: str | None
    """The run of the app that it ends with; None if it is durable."""
    due: float
    paused: bool
    item: int | None
    """The inbox item of a firing that has not started yet."""
    fired_for: float | None
    """The instant of the latest firing."""
    missed: int
    """Later instants that were merged into that firing."""
    ran: float | None

    @property
    def is_armed(self) -> bool:
        return not self.paused and (self.recurring or self.item is None)


class Timetable:
    """The durable schedules of the project, and those of this run."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._run = secrets.token_hex(6)
        store.migrate("cron", _TABLES)

    def all(self) -> list[Schedule]:
        return self._select("(run IS NULL OR run = ?) ORDER BY paused, due, id", self._run)

    def find(self, id: str) -> Schedule:
        number = re.fullmatch(r"#?([0-9]{1,18})", id.strip())
        if found := [each for each in self.all() if number and each.id == int(number[1])]:
            return found[0]
        raise UserError(f"There is no schedule '{id[:40]}'.")

    def check(self, cron: str, prompt: str) -> float:
        """The next time of a schedule that could be added."""
        if not prompt.strip() or len(prompt) > MAX_PROMPT_CHARS:
            raise UserError(f"A schedule needs a prompt, of at most {MAX_PROMPT_CHARS:,} characters.")
        if (upcoming := next(instants(cron, self._clock.zone(), self._clock.now()), None)) is None:
            raise UserError(f"'{cron}' is never due: no date has that day-of-month, month and day-of-week.")
        if len(self.all()) >= MAX_SCHEDULES:
            raise UserError(f"There are already {MAX_SCHEDULES} schedules, which is the limit. Delete one first.")
        return upcoming

    def first_time(self, cron: str, prompt: str) -> str:
        return full_time(self.check(cron, prompt), self._clock.zone())

    def add(
        self, conversation: str, cron: str, prompt: str, *, recurring: bool, durable: bool, due: float | None = None
    ) -> Schedule:
        """`due` is its first time, if that is not the next from now."""
        with self._store.transaction():
            upcoming = self.check(cron, prompt)
            added = self._store.execute(
                "INSERT INTO schedules (conversation, cron, zone, prompt, recurring, run, due) VALUES (?,?,?,?,?,?,?)",
                *(conversation, " ".join(cron.split()), self._clock.zone(), valid_unicode(prompt.strip())),
                *(recurring, None if durable else self._run, due or upcoming),
            )
            return self.find(str(added.lastrowid))

    def delete(self, id: str) -> Schedule:
        with self._store.transaction():
            self._remove(schedule := self.find(id))
            return schedule

    def pause(self, id: str) -> None:
        with self._store.transaction():
            self._withdraw(schedule := self.find(id))
            self._store.execute("UPDATE schedules SET paused = 1 WHERE id = ?", schedule.id)

    def resume(self, id: str) -> None:
        """A recurring schedule skips what it was paused for. One that fires once runs late."""
        with self._store.transaction():
            schedule = self.find(id)
            due = self._next(schedule) if schedule.recurring and schedule.paused else schedule.due
            self._store.execute("UPDATE schedules SET paused = 0, due = ? WHERE id = ?", due, schedule.id)

    def drop_other_runs(self, conversation: str) -> list[Schedule]:
        """Removes what an earlier holder of the conversation scheduled for its own run only."""
        with self._store.transaction():
            for schedule in (ended := self._select("conversation = ? AND run != ?", conversation, self._run)):
                self._remove(schedule)
            return ended

    def fire(self, seen: Schedule, inbox: Inbox) -> None:
        """Claims the instant and posts its prompt in one transaction. A firing that still waits absorbs it."""
        with self._store.transaction():
            if self._select("id = ?", seen.id) != [seen]:
                return
            now = self._clock.now()
            later = instants(seen.cron, seen.zone, seen.due) if seen.recurring else iter(())
            missed = len(list(islice(takewhile(lambda instant: instant <= now, later), MAX_COUNTED_MISSES)))
            if seen.item is None:
                inbox.post(_for_model(seen, now), wakes=True, waits=True)
                item, fired_for = inbox.items()[-1].id, seen.due
            else:
                self._store.on_commit(inbox.on_wake)
                item, fired_for, missed = seen.item, seen.fired_for or seen.due, seen.missed + missed + 1
            self._store.execute(
                "UPDATE schedules SET due = ?, item = ?, fired_for = ?, missed = ? WHERE id = ?",
                *(self._next(seen) if seen.recurring else seen.due, item, fired_for, missed, seen.id),
            )

    def started(self, conversation: str) -> list[Schedule]:
        """Those whose prompt has left the inbox, which it does only by joining the history."""
        return self._select("conversation = ? AND item NOT IN (SELECT id FROM inbox) AND item NOT NULL", conversation)

    def record_run(self, schedule: Schedule) -> None:
        if schedule.recurring:
            self._store.execute(
                "UPDATE schedules SET item = NULL, ran = ? WHERE id = ?", self._clock.now(), schedule.id
            )
        else:
            self._remove(schedule)

    def _next(self, schedule: Schedule) -> float:
        return next(instants(schedule.cron, schedule.zone, self._clock.now()))

    def _remove(self, schedule: Schedule) -> None:
        self._withdraw(schedule)
        self._store.execute("DELETE FROM schedules WHERE id = ?", schedule.id)

    def _withdraw(self, schedule: Schedule) -> None:
        inbox = Inbox(self._store, schedule.conversation)
        if waiting := [item for item in inbox.items() if item.id == schedule.item]:
            inbox.remove(waiting)
            self._store.execute("UPDATE schedules SET item = NULL WHERE id = ?", schedule.id)

    def _select(self, condition: str, *values: object) -> list[Schedule]:
        return [Schedule(**row) for row in self._store.execute(f"SELECT * FROM schedules WHERE {condition}", *values)]


def _for_model(schedule: Schedule, now: float) -> str:
    late = f" It runs late, at {full_time(now, schedule.zone)}." if now - schedule.due > LATE_SECONDS else ""
    return (
        f"[Scheduled prompt #{schedule.id} ({schedule.cron}), due {full_time(schedule.due, schedule.zone)}.{late}"
        f" The user did not just type it, and may be away.]\n{schedule.prompt}"
    )
