"""The team's dealings with each task or attempt: who has it, how often it failed to land, and what it cost."""

from dataclasses import dataclass, replace

from tui_agent.agent.agent import Agent
from tui_agent.parallel.review.attempts import Attempts
from tui_agent.parallel.review.records import ReviewRecords, Stint, Work, plus
from tui_agent.parallel.tasks.board import Board
from tui_agent.parallel.tasks.task import APP, Actor, Task
from tui_agent.parallel.team.records import Table
from tui_agent.parallel.team.roster import Teammate
from tui_agent.store.transcript import last_position


@dataclass(frozen=True, slots=True)
class Assignment:
    task: int
    teammate: str
    is_open: bool = True
    claims: int = 0
    failed_landings: int = 0
    conflict_at: str = ""
    """The base's commit when the last landing met a conflict."""
    reminded: bool = False
    held: str = ""
    """Why its finished work cannot land yet."""
    cost_before: float | None = 0.0
    cost: float | None = 0.0
    attempt: int = 0
    """If it is one. Its cost joins that of the task's own row as it ends."""


class Assignments:
    def __init__(self, lead: Agent, board: Board, records: ReviewRecords, attempts: Attempts) -> None:
        self._board = board
        self._records = records
        self._attempts = attempts
        self._conversation = lead.conversation
        self._spending = lead.services.spending
        self._table = Table(records.store, lead.conversation, "assignments", Assignment, "task")
        self._tries = Table(records.store, lead.conversation, "attempt_assignments", Assignment, "teammate")
        self._app = Actor(APP, lead.conversation, overrules=True)
        self._closing: dict[str, tuple[Assignment, float | None]] = {}
        """By teammate: what it has just ended, and what it had spent by then."""

    def by_task(self) -> dict[int, Assignment]:
        return {each.task: each for each in self._table.rows()}

    def open(self) -> list[Assignment]:
        return [*self._table.rows(is_open=True), *self._tries.rows(is_open=True)]

    def find(self, task: int) -> Assignment | None:
        return self._table.find(task)

    def task_of(self, mate: Teammate) -> Task | None:
        """For an attempt it is the task as this teammate has it: in the attempt's lane, and with its message."""
        actor = Actor(mate.name, self._conversation)
        if own := next((task for task in self._board.held_by(actor) if task.status == "in_progress"), None):
            return own
        if held := self._attempts.held_by(actor):
            attempt, task = held
            return replace(task, owner=mate.name, lane=attempt.lane, message=attempt.message or task.message)
        return None

    def attempt_of(self, mate: Teammate) -> Work | None:
        return held[0] if (held := self._attempts.held_by(Actor(mate.name, self._conversation))) else None

    def of(self, mate: Teammate) -> Assignment | None:
        """None also for a task that it holds and has not been briefed on."""
        if (task := self.task_of(mate)) is None:
            return None
        rows = (self.find(task.id), self._tries.find(mate.name))
        return next((e for e in rows if e and e.is_open and (e.task, e.teammate) == (task.id, mate.name)), None)

    def is_current(self, assignment: Assignment, mate: Teammate) -> bool:
        """Whether the teammate still holds it."""
        if assignment.attempt:
            attempt = self.attempt_of(mate)
            return attempt is not None and (attempt.task, attempt.attempt) == (assignment.task, assignment.attempt)
        task = self._board.get(assignment.task)
        return task.status == "in_progress" and task.belongs_to(Actor(mate.name, self._conversation))

    def begin(self, mate: Teammate, task: Task, attempt: Work | None = None) -> int:
        """Returns how often it has been taken with no review or revert to give a reason."""
        self.close_turn(mate)
        earlier = self.find(task.id) or Assignment(task.id, mate.name)
        fresh = Assignment(task.id, mate.name, claims=earlier.claims + 1, cost_before=self._spending.cost(mate.id))
        own = replace(fresh, conflict_at=earlier.conflict_at, cost=earlier.cost)
        stint, number = Stint(mate.id, mate.name, last_position(self._records.store)), attempt.attempt if attempt else 0
        work = self._records.update(
            task.id, number, lambda e: replace(e, who=mate.name, stints=(*e.stints, stint), was_denied=False)
        )
        if attempt is None:
            return self._table.put(own).claims - work.returns
        self._attempts.move(attempt, "working", mate.name)
        self._table.put(replace(own, is_open=False, claims=self._records.work(task.id).returns + 1))
        self._tries.put(replace(fresh, attempt=number))
        return len(work.stints)

    def end(self, assignment: Assignment, mate: Teammate) -> None:
        spent, now = self.cost(replace(assignment, cost=0.0), mate), last_position(self._records.store)
        self._change(assignment, is_open=False, held="", cost=self.cost(assignment, mate))
        if assignment.attempt and (own := self.find(assignment.task)):
            self._change(own, cost=plus(own.cost, spent))

        def ended(work: Work) -> Work:
            stints = tuple(e if e.until or e.agent != mate.id else replace(e, until=now) for e in work.stints)
            return replace(work, stints=stints, cost=plus(work.cost, spent))

        for number in {0, assignment.attempt}:
            self._records.update(assignment.task, number, ended)
        self._closing[mate.id] = assignment, self._spending.cost(mate.id)

    def close_turn(self, mate: Teammate) -> None:
        """The last words of the turn in which a task ended are still that task's."""
        if closing := self._closing.pop(mate.id, None):
            (assignment, before), spent = closing, self._spending.cost(mate.id)
            self.charge(assignment, None if spent is None else spent - (before or 0.0))

    def charge(self, assignment: Assignment, dollars: float | None) -> None:
        """For what its teammate's own spending, while it held the task, leaves out."""
        if dollars != 0 and (own := self.find(assignment.task)):
            with self._records.store.transaction():
                self._change(own, cost=plus(own.cost, dollars))
                for number in {0, assignment.attempt}:
                    self._records.update(own.task, number, lambda work: replace(work, cost=plus(work.cost, dollars)))

    def is_closing(self, task: int) -> bool:
        return any(assignment.task == task for assignment, _ in self._closing.values())

    def cost(self, assignment: Assignment, mate: Teammate) -> float | None:
        """So far, over all who have had the task. None if a price is unknown."""
        if not assignment.is_open:
            return assignment.cost
        spent = self._spending.cost(mate.id)
        if spent is None or assignment.cost is None:
            return None
        return assignment.cost + spent - (assignment.cost_before or 0)

    def hold(self, assignment: Assignment, why: str) -> None:
        self._change(assignment, held=why)

    def note_work(self, mate: Teammate, **facts: bool) -> None:
        """Sets fields of the `Work` that it holds, if it holds any."""
        if assignment := self.of(mate):
            self._records.change(assignment.task, assignment.attempt, **facts)

    def set_reminded(self, assignment: Assignment, reminded: bool) -> None:
        self._change(assignment, reminded=reminded)

    def count_failed_landing(self, assignment: Assignment, conflict_at: str) -> int:
        """Returns how many there have been. `conflict_at` is the base's commit, if the failure was a conflict."""
        # To mend one conflict and meet the next, because others landed meanwhile, is no failure of this teammate's.
        was_overtaken = conflict_at and assignment.conflict_at not in ("", conflict_at)
        failures = assignment.failed_landings + (0 if was_overtaken else 1)
        self._change(assignment, failed_landings=failures, conflict_at=conflict_at, held="")
        return failures

    def fail(self, mate: Teammate, why: str) -> None:
        """What it holds. A task's lane with work in it stays, and the scheduler tells the lead."""
        if attempt := self.attempt_of(mate):
            self._records.change(attempt.task, attempt.attempt, note=why[:2_000])
            self._attempts.move(attempt, "failed", mate.name, why[:200])
        elif task := self.task_of(mate):
            self._board.update(task.id, self._app, why[:200], status="failed", note=why[:2_000])

    def give_up(self, mate: Teammate, task: int, why: str) -> None:
        """As `fail`, and if the task is reopened its claims are counted anew."""
        self._table.change(task, claims=self._records.work(task).returns)
        self.fail(mate, why)

    def release(self, mate: Teammate, why: str) -> None:
        if attempt := self.attempt_of(mate):
            self._attempts.move(attempt, "pending", mate.name, why[:200])
        elif task := self.task_of(mate):
            self._board.release(task.id, self._app, why[:200])

    def _change(self, assignment: Assignment, **values: object) -> None:
        if assignment.attempt:
            self._tries.change(assignment.teammate, **values)
        else:
            self._table.change(assignment.task, **values)
