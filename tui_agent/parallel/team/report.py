"""What the lead and the user are told about the team's work."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tui_agent.agent.agent import Agent
from tui_agent.parallel.lanes.repository import Repository
from tui_agent.parallel.review.flag import Flag
from tui_agent.parallel.review.records import ReviewRecords, Work
from tui_agent.parallel.tasks.board import Board
from tui_agent.parallel.tasks.task import Task, numbered, waiting_for_review
from tui_agent.parallel.team.assignments import Assignments
from tui_agent.parallel.team.costs import JobCosts
from tui_agent.parallel.team.job import CurrentJob
from tui_agent.parallel.team.mail import Mailbox
from tui_agent.parallel.team.roster import USER, Roster, Teammate
from tui_agent.parallel.team.status import WAITS, TeamStatus
from tui_agent.parallel.team.workplaces import Workplaces
from tui_agent.protocol.events import JobEnded
from tui_agent.protocol.status import dollars
from tui_agent.protocol.team import TeamCosts
from tui_agent.protocol.wording import first_few
from tui_agent.system.text import counted

if TYPE_CHECKING:
    from tui_agent.parallel.review.landed import TaskLanding

MOST_LINES = 60
_FLAGS_NAMED = 3
_OWED, _REPORTED = "team.unreported", "team.reported"


@dataclass(frozen=True, slots=True)
class Standing:
    """One task, as the engine's own records have it."""

    task: Task
    how: str
    mark: str
    flags: tuple[Flag, ...] = ()
    cost: float | None = 0.0
    note: str = ""
    """What its teammate said on finishing it."""

    @property
    def is_done(self) -> bool:
        return self.task.status == "completed"

    def __str__(self) -> str:
        cost = f", {dollars(self.cost)}" if self.is_done else ""
        flags = f"\n  ⚑ {first_few([str(flag) for flag in self.flags], _FLAGS_NAMED)}" if self.flags else ""
        return f"{self.mark} #{self.task.id} {self.task.subject}: {self.how}{cost}{flags}"


@dataclass(eq=False, repr=False)
class Reporter:
    _lead: Agent
    _board: Board
    _repository: Repository
    _job: CurrentJob
    _roster: Roster
    _assignments: Assignments
    _status: TeamStatus
    _mailbox: Mailbox
    _workplaces: Workplaces
    _reviews: ReviewRecords
    _costs: JobCosts
    landings: dict[int, TaskLanding] = field(default_factory=dict)
    """As of the last `look_up`."""
    _looked_up_at: int | None = None

    @property
    def is_owed(self) -> bool:
        """Whether there has been work since the last report."""
        return bool(self._lead.state.get(_OWED))

    def owe(self) -> None:
        self._lead.state.set(_OWED, True)

    def owe_if_more_is_done(self) -> None:
        if self._done_claims().items() - self._lead.state.get(_REPORTED, {}).items():
            self.owe()

    @property
    def has_looked_up(self) -> bool:
        """Since the board last changed."""
        return self._looked_up_at == self._board.revision()

    async def look_up(self) -> None:
        """Asks git where the landed commits are now, as the user may have amended, rebased or dropped them."""
        revision = self._board.revision()
        if lanes := await self._repository.ready_if_git():
            from tui_agent.parallel.review.landed import task_landings

            self.landings = await task_landings(lanes, self._reviews, {task.id for task in self._tasks()})
        self._looked_up_at = revision

    def give(self) -> None:
        """Tells the lead how the work ended. What an earlier report listed as done is only counted."""
        lead, done = self._lead, self._done_claims()
        reported = done.items() & lead.state.get(_REPORTED, {}).items()
        standings, earlier = list(self.standings(is_final=True)), {int(task) for task, _ in reported}
        landed, left = _split([each for each in standings if each.task.id not in earlier])
        all_done = sum(each.is_done for each in standings)
        before = f" ({all_done - len(landed)} reported before)" if all_done > len(landed) else ""
        in_review = sum(each.task.status == "in_review" for each in standings)
        head = "The team has done all it can" if left else "The board is finished"
        counts = [f"{counted(all_done, 'task')} done{before}", *([f"{in_review} in review"] if in_review else [])]
        costs = self.costs()
        summary = f"{head}: {', '.join(counts)}, {len(left) - in_review} not, {costs.total_text} in all."
        # A teammate is still in its own lane after a turn only if there is work in it.
        online = ((mate, self._roster.agent(mate)) for mate in self._roster.all())
        lanes = [mate.lane for mate, agent in online if agent and self._workplaces.is_in_own(agent, mate)]
        remarks = (
            f"Work that is no task's has not landed, and is kept in: {', '.join(lanes)}." if lanes else "",
            "What is in review waits for the user: /team, or `tui-agent tasks accept ID`." if in_review else "",
            f"Cost: {costs.parts_text}." if any(costs.cents) else "",
        )
        text = "\n".join([summary, *capped(landed), *capped(left), *filter(None, remarks)])
        with lead.services.store.transaction():
            lead.state.set(_OWED, False)
            lead.state.set(_REPORTED, done)
            self._mailbox.tell_lead(text, is_trouble=bool(left))
        lead.emit(JobEnded(lead.id, all_done, in_review, len(left) - in_review))
        self._looked_up_at = None

    def costs(self) -> TeamCosts:
        return self._costs.of_job(self._tasks())

    def reverting(self) -> dict[str, str]:
        """The lanes of reverts that have not landed, by the commit that each takes back."""
        if not self._repository.is_opened or all(each.commit for each in self._reviews.reverts()):
            return {}
        return {lane.reverts: lane.name for lane in self._repository.registry.all() if lane.reverts}

    def roster_line(self, mate: Teammate) -> str:
        task, doing = self._assignments.task_of(mate), self._status.doing(mate)
        waits = f" for {WAITS[wait]}" if doing == "waiting" and (wait := self._status.waits_for(mate)) else ""
        holds = f", task #{task.id}" if task else ""
        return (
            f"{mate.name} ({mate.title}): {doing}{waits}{holds}, {dollars(self._lead.services.spending.cost(mate.id))}"
        )

    def so_far(self) -> str:
        done, left = self.progress()
        cut_off = ", ".join(mate.name for mate in self._roster.in_state("working"))
        died = f" Cut off at work: {cut_off}." if cut_off else ""
        return f"The team had done {len(done)} of {len(done) + len(left)} tasks.{died}"

    def progress(self) -> tuple[list[Standing], list[Standing]]:
        """The job's tasks that are done, and those that are not."""
        return _split(list(self.standings()))

    def standings(self, *, is_final: bool = False) -> Iterator[Standing]:
        works, stuck, waiting = self._reviews.by_task(), self._board.stuck(), waiting_for_review(tasks := self._tasks())
        assignments = self._assignments.by_task()
        for task in tasks:
            assignment, work = assignments.get(task.id), works.get(task.id) or Work(task.id)
            is_untouched = not (assignment or work.who or task.id in self.landings)
            if is_untouched and task.status in ("completed", "cancelled"):
                continue
            cost = self._costs.of_task(task)
            if task.status == "completed":
                # Where there was no note, the app repeated its log there.
                note = "" if task.note == self._board.last_move(task.id).why else task.note
                yield Standing(task, self._how_done(task, work), "✓", work.flags, cost, note)
            elif task.status == "in_review":
                yield Standing(task, ": ".join(filter(None, ("in review", work.waits))), "◆", work.flags, cost)
            else:
                is_going = task.id in waiting or (task.is_open and task.id not in stuck and not is_final)
                why = self._why_not(task, stuck, assignment.held if assignment else "")
                lane = f" (lane {task.lane})" if task.lane else ""
                yield Standing(task, why + lane, "…" if is_going else "✗", cost=cost)

    def _tasks(self) -> list[Task]:
        if self._job.record:
            return self._job.tasks()
        # A team of version 0.1.0 has no job until it is brought back.
        taken = self._assignments.by_task()
        return [task for task in self._board.tasks() if task.id in taken or task.status == "pending"]

    def _how_done(self, task: Task, work: Work) -> str:
        if (landing := self.landings.get(task.id)) is None or landing.revert:
            denied = "; edits or commands were denied" if work.was_denied and not work.has_edited else ""
            return f"not landed; its lane {task.lane} is kept" if task.lane else f"nothing to land{denied}"
        if landing.commit is None:
            return f"landed, but its commit is no longer on {landing.landed.base}"
        lane = self.reverting().get(landing.commit)
        revert = f"; its revert waits in the lane {lane}" if lane else ""
        return f"landed {landing.commit[:8]}, {self._how_checked(landing)}{revert}"

    def _how_checked(self, landing: TaskLanding) -> str:
        """Claims only what ran, and names only commits that are on the base."""
        landed = landing.landed
        if landed.check is None:
            return "unchecked"
        passed = f"{landed.check.command} passed in {landed.check.seconds:.1f} s"
        passed += ", in a sparse checkout" if landed.check.sparse else ""
        passed += f"{landed.check.place}," if landed.check.where else ""
        if landing.commit != landed.commit:
            return f"{passed} before that commit was rewritten"
        if landed.checked_with == landed.commit:
            return f"{passed} on that commit"
        is_gone = any(each.landed.commit == landed.tip != each.commit for each in self.landings.values())
        return f"{passed} on {'' if is_gone else f'{landed.tip[:8]}, '}the last commit of its batch, and not alone"

    def _why_not(self, task: Task, stuck: dict[int, int], held: str) -> str:
        if task.id in stuck:
            return f"stuck behind #{stuck[task.id]}"
        if task.status == "in_progress":
            mate = self._roster.find(task.owner)
            asks = mate and self._status.waits_for(mate) == "answer" and not self._roster.is_busy(mate)
            waits = f", who waits for an answer from {self._roster.awaits(mate)}" if mate and asks else ""
            return f"held. {_brief(held.splitlines()[0])}" if held else f"with {task.owner}{waits}"
        if task.status != "pending":
            move = self._board.last_move(task.id)
            how, why = (f"{task.status} by the user", move.why) if move.who == USER else (task.status, task.note)
            return f"{how}. {_brief(why)}".strip()
        if task.waits_for:
            return f"waits for {numbered(task.waits_for)}"
        return f"waits for {task.owner or 'a teammate'}" + (f" with the role {task.role}" if task.role else "")

    def _done_claims(self) -> dict[str, int]:
        """How often each completed task was claimed, by which one that was reopened and done again is told apart."""
        taken = self._assignments.by_task()
        done = (task.id for task in self._board.some(taken) if task.status == "completed")
        return {str(task): taken[task].claims for task in done}


def capped(standings: list[Standing]) -> list[str]:
    """A line for each. A task with a flag is never among those that are left out."""
    kept = [str(each) for index, each in enumerate(standings) if index < MOST_LINES or each.flags]
    return kept if len(kept) == len(standings) else [*kept, f"and {len(standings) - len(kept)} more"]


def _split(standings: list[Standing]) -> tuple[list[Standing], list[Standing]]:
    return [each for each in standings if each.is_done], [each for each in standings if not each.is_done]


def _brief(reason: str) -> str:
    line = " ".join(reason.split())
    return line if len(line) <= 200 else f"{line[:199]}…"
