"""Hands ready tasks to idle teammates, and tells the lead how they ended. It runs on changes, and calls no model."""

from dataclasses import dataclass, field

from tui_agent.agent.agent import Agent
from tui_agent.agent.context import Host
from tui_agent.parallel.lanes.progress import LandingStates
from tui_agent.parallel.review.attempts import Attempts
from tui_agent.parallel.review.records import ReviewRecords, Work
from tui_agent.parallel.tasks.board import Board
from tui_agent.parallel.tasks.task import Task, numbered
from tui_agent.parallel.team.assignments import Assignment, Assignments
from tui_agent.parallel.team.briefing import Briefer
from tui_agent.parallel.team.contests import Contests, in_review
from tui_agent.parallel.team.idle import IdleTimers
from tui_agent.parallel.team.job import CurrentJob
from tui_agent.parallel.team.mail import Mailbox
from tui_agent.parallel.team.report import Reporter
from tui_agent.parallel.team.roster import Roster, Teammate
from tui_agent.parallel.team.settings import LiveTeamSettings
from tui_agent.parallel.team.status import TeamStatus
from tui_agent.parallel.team.workplaces import Workplaces

MAX_CLAIMS = 4


@dataclass(eq=False, repr=False)
class Scheduler:
    _lead: Agent
    _host: Host
    _board: Board
    _landings: LandingStates
    _job: CurrentJob
    _roster: Roster
    _assignments: Assignments
    _status: TeamStatus
    _mailbox: Mailbox
    _workplaces: Workplaces
    _reporter: Reporter
    _briefer: Briefer
    _idle: IdleTimers
    _reviews: ReviewRecords
    _attempts: Attempts
    _contests: Contests
    _settings: LiveTeamSettings
    _is_due: bool = False
    _is_closed: bool = False
    _expects_a_claim: bool = False
    """The lead was told that a new teammate takes tasks by itself, and none has been taken since."""
    _drafts: set[int] = field(default_factory=set)
    """Made in the lead's present reply, whose later calls may yet give them blockers."""

    def schedule(self) -> None:
        if self._job.is_approved and not self._is_due and not self._is_closed:
            self._is_due = True
            self._host.detach(self._dispatch())

    def close(self) -> None:
        self._is_closed = True
        self._idle.close()

    def hold_back(self, task: int) -> None:
        self._drafts.add(task)

    def release_held_back(self) -> None:
        if self._drafts:
            self._drafts.clear()
            self.schedule()

    def expect_a_claim(self) -> None:
        self._expects_a_claim = True

    def report_if_nothing_was_claimed(self) -> None:
        """For when the lead has ended its turn to wait for the team."""
        if self._expects_a_claim:
            self._reporter.owe()
            self.schedule()

    def take_up(self, mate: Teammate) -> None:
        """For a task that the teammate claimed by itself, or that another started in its name."""
        if (task := self._assignments.task_of(mate)) and self._assignments.of(mate) is None:
            with self._lead.services.store.transaction():
                self._note_claim(mate, task)
                self._brief(mate)

    def settle(self) -> None:
        """Ends the assignments whose tasks their teammates no longer hold."""
        self._attempts.drop_stale()
        for assignment in self._assignments.open():
            task, mate = self._board.get(assignment.task), self._roster.named(assignment.teammate)
            if not self._assignments.is_current(assignment, mate):
                self._end(assignment, task, mate)
            elif self._job.is_approved and (agent := self._roster.agent(mate)):
                self._briefer.pass_on_changes(agent, task)

    async def _dispatch(self) -> None:
        self._is_due = False
        if self._lead.is_closing:
            return
        self.settle()
        # Nothing is claimed during a sweep, or a reopened task could lose the lane that it has just entered.
        if self._workplaces.is_sweeping:
            return
        if await self._workplaces.sweep():
            self.schedule()
            return
        self._job.take_in_new_tasks()
        self._contests.settle(self.schedule)
        roster, mates = self._roster, self._roster.all()
        places = self._settings().atOnce - sum(roster.is_busy(mate) and not roster.is_asking(mate) for mate in mates)
        # Those that are online first: their prompt is still in the cache.
        for mate in sorted(mates, key=lambda mate: roster.agent(mate) is None):
            if roster.state(mate) in ("ready", "working"):
                self.take_up(mate)
            if places > 0 and self._status.is_free(mate) and self._claim_for(mate):
                places -= 1
            self._idle.watch(mate)
        if self._job.is_finished:
            # The user may have accepted the last task, with no teammate at work.
            self._reporter.owe_if_more_is_done()
        # The report waits for finished lanes to be removed, as the user may leave on reading it.
        is_waiting = self._drafts or self._landings.removing or self._contests.is_deciding
        if self._reporter.is_owed and not is_waiting and not any(map(self._status.has_work, mates)):
            if not self._reporter.has_looked_up:
                # Things may move on meanwhile, so all is weighed again.
                await self._reporter.look_up()
                self.schedule()
                return
            self._expects_a_claim = False
            self._reporter.give()
            self._job.note_report()
        if not self._reporter.is_owed and self._job.end_if_finished():
            for mate in mates:
                roster.sync_mode(mate)

    def _claim_for(self, mate: Teammate) -> bool:
        if not (job := self._job.record) or self._job.terms is None or self._job.is_paused:
            return False
        actor, below = self._roster.actor(mate), min(self._drafts, default=None)
        with self._lead.services.store.transaction():
            if attempt := self._attempts.next_for(job.id, mate.role):
                task: Task | None = self._board.get(attempt.task)
            else:
                task = self._board.claim_next(actor, mate.role, "it was idle", job=job.id, below=below)
            if task is None:
                return False
            if self._note_claim(mate, task, attempt) > MAX_CLAIMS:
                self._assignments.give_up(mate, task.id, f"It was taken and given back {MAX_CLAIMS} times.")
                return False
            self._brief(mate)
        return True

    def _note_claim(self, mate: Teammate, task: Task, attempt: Work | None = None) -> int:
        """A task with work in a lane goes on there, whatever its attempts."""
        if attempt is None and task.attempts > 1 and not task.lane and self._job.base:
            attempt = self._attempts.open(task)
        self._expects_a_claim = False
        self._roster.approve_plan(mate, False)
        self._roster.set_awaits(mate, "")
        self._reporter.owe()
        return self._assignments.begin(mate, task, attempt)

    def _brief(self, mate: Teammate) -> None:
        if task := self._assignments.task_of(mate):
            self._briefer.start(self._roster.bring_online(mate), mate, task)

    def _end(self, assignment: Assignment, task: Task, mate: Teammate) -> None:
        state = self._reviews.work(task.id, assignment.attempt).state if assignment.attempt else task.status
        is_done = state in ("completed", "in_review", "passed")
        with self._lead.services.store.transaction():
            self._assignments.end(assignment, mate)
            self._roster.approve_plan(mate, False)
            if is_done:
                self._roster.note(mate, "rests")
            if state == "completed":
                # A held task may land after the report, which is then no longer the last word.
                self._reporter.owe()
            if state == "in_review":
                in_review(self._lead, task.id, self._reviews.work(task.id).waits)
            elif state == "failed" and not assignment.attempt:
                self._mailbox.tell_lead(self._failure(task, mate), is_trouble=True)
            by_itself = is_done and (assignment.attempt or self._board.last_move(task.id).who == mate.name)
            if not by_itself and (agent := self._roster.agent(mate)):
                self._briefer.take_back(agent, state)
        self._workplaces.note_ended(task)
        if is_done:
            self._mailbox.note_progress()

    def _failure(self, task: Task, mate: Teammate) -> str:
        stuck = [id for id, cause in self._board.stuck().items() if cause == task.id]
        return " ".join(
            [
                f"Task #{task.id} ({task.subject}) failed with {mate.name}. {task.note}".strip(),
                *([f"If it changed anything, that is kept in the lane {task.lane}."] if task.lane else []),
                *([f"Stuck behind it: {numbered(stuck)}."] if stuck else []),
            ]
        )
