"""One conversation's team: its parts, and its life from the start to being brought back."""

import re
import secrets
from collections.abc import Callable, Iterable, Sequence

from tui_agent.agent.agent import Agent
from tui_agent.agent.context import Context
from tui_agent.agent.tool import ToolDenied
from tui_agent.parallel.lanes.services import JobsIn, LaneServices
from tui_agent.parallel.review.attempts import Attempts
from tui_agent.parallel.review.records import ReviewRecords
from tui_agent.parallel.tasks.board import Board
from tui_agent.parallel.tasks.task import APP
from tui_agent.parallel.team.approval import Approval
from tui_agent.parallel.team.assignments import Assignments
from tui_agent.parallel.team.briefing import Briefer
from tui_agent.parallel.team.budget import Budget
from tui_agent.parallel.team.completion import Completion
from tui_agent.parallel.team.contests import Contests
from tui_agent.parallel.team.costs import JobCosts
from tui_agent.parallel.team.first_terms import ProposedTerms
from tui_agent.parallel.team.idle import IdleTimers
from tui_agent.parallel.team.job import CurrentJob
from tui_agent.parallel.team.mail import Mailbox
from tui_agent.parallel.team.places import Places
from tui_agent.parallel.team.report import Reporter, capped
from tui_agent.parallel.team.roster import LEAD, USER, Roster, Teammate
from tui_agent.parallel.team.scheduler import Scheduler
from tui_agent.parallel.team.settings import LiveTeamSettings
from tui_agent.parallel.team.status import TeamStatus
from tui_agent.parallel.team.terms_dialog import BadTerm, Member
from tui_agent.parallel.team.trial import TrialRun
from tui_agent.parallel.team.workplaces import Workplaces
from tui_agent.protocol.errors import UserError

MAX_TEAMMATES = 64
_NAME = re.compile(r"[^\W\d_][\w-]{0,23}")
_RESTARTED = "The app was restarted. Look at the state of your workspace, then go on."


class Team:
    """Each part owns its state and is handed the parts that it needs. None knows this object."""

    def __init__(
        self,
        lead: Agent,
        context: Context,
        board: Board,
        lanes: LaneServices,
        jobs_in: JobsIn,
        on_job_change: Callable[[], None],
        is_paused: Callable[[], bool],
    ) -> None:
        self._context = context
        self._board = board
        self._lanes = lanes
        self._repository = lanes.repository
        self._is_starting = False
        self._spawned: set[str] = set()
        """Those spawned for the present job. Others may be spawned again, with a new brief."""
        host = context.host
        self.lead = lead
        self.reviews = reviews = ReviewRecords(context.store)
        self.attempts = attempts = Attempts(board, reviews)
        self.settings = settings = LiveTeamSettings(context.settings)
        self.places = Places(settings)
        self.job = job = CurrentJob(lead, context, board, on_job_change)
        self.budget = Budget(lead, job, settings)
        self.approval = Approval(lead, context, lanes.repository, board, job)
        self.trial = TrialRun(
            lead, context, lanes.repository, job, self.change_terms, self.retry_held, self._unapproved_agents
        )
        self.briefer = Briefer(context, board, job, reviews, self.check)
        self.roster = roster = Roster(lead, context, lanes, job)
        self.assignments = assignments = Assignments(lead, board, reviews, attempts)
        self.mailbox = mailbox = Mailbox(lead, roster, settings)
        self.status = status = TeamStatus(roster, assignments, mailbox, jobs_in)
        self.workplaces = workplaces = Workplaces(host, lanes, board, assignments, job, reviews, attempts)
        self.completion = Completion(
            *(host, lanes, roster, assignments, mailbox),
            lambda: job.is_approved and not (lead.is_closing or job.is_paused or is_paused()),
            self.trial.note_landing,
        )
        self.costs = JobCosts(lead, job, roster, assignments, self.reviews)
        self.reporter = Reporter(
            *(lead, board, lanes.repository, job, roster, assignments, status, mailbox, workplaces),
            *(self.reviews, self.costs),
        )
        self.contests = Contests(lead, context, board, lanes, reviews, attempts, job, self.budget, mailbox)
        idle = IdleTimers(host, roster, assignments, status, mailbox, settings)
        self.scheduler = Scheduler(
            *(lead, host, board, lanes.landings, job, roster, assignments, status, mailbox, workplaces),
            *(self.reporter, self.briefer, idle, reviews, attempts, self.contests, settings),
        )

    def check(self) -> str | None:
        """The job's, or else the last one's."""
        record = self.job.record
        if record is None or record.terms.base is None:
            return None
        return record.terms.check_given(self._repository.registry.settings.check)

    def is_in_job(self, task: int) -> bool:
        self.job.take_in_new_tasks()
        return bool(self.job.terms and self.job.record and self._board.get(task).job == self.job.record.id)

    async def start(self, newcomers: Sequence[Member] = (), proposed: ProposedTerms | None = None) -> None:
        """Has a job running, or raises `ToolDenied`. The user is asked once for each job, and once after a restart."""
        if self.job.takes_more:
            self.job.note_lead_adds()
            return
        if self._is_starting:
            raise ToolDenied("The user has not yet answered whether to start the team.")
        was_online = self.job.is_approved
        returning = self.roster.in_state("ready", "working", "interrupted", "failed")
        self._is_starting = True
        try:
            await self._catch_up()
            names = {each.name.casefold() for each in newcomers}
            members = [*self._members(mate for mate in returning if mate.name.casefold() not in names), *newcomers]
            await self.approval.start(
                members, proposed or ProposedTerms(), self.reporter.so_far(), adds_work=bool(newcomers)
            )
        finally:
            self._is_starting = False
        self.approval.forget_prompts()
        self._spawned.clear()
        if not was_online:
            self.mailbox.open()
        self._follow_terms([mate for mate in returning if not self.roster.is_busy(mate)])

    async def wake(self) -> None:
        """For mail and requests, which need the team online and no job. Raises `ToolDenied`."""
        if not self.job.is_approved:
            await self.start()

    async def offer_new_job(self) -> None:
        """For when the lead has put tasks on the board after the last job ended."""
        if self.job.takes_more or not self.roster.in_state("ready", "working", "failed"):
            return
        try:
            await self.start()
            self.scheduler.expect_a_claim()
        except ToolDenied as refusal:
            self.lead.inbox.remind(f"No teammate takes the new tasks. {refusal}")

    async def change_terms(self, trouble: BadTerm | None = None) -> None:
        if self.approval.is_asking:
            raise UserError("The terms are already waiting for your answer.")
        before = self.job.terms
        try:
            await self.approval.change(self._members(self.roster.in_state("ready", "working")), trouble)
        except ToolDenied:
            if self.job.is_paused:
                self.lead.transcript.notice("The team stays paused. /team terms lets it go on.", "warning")
            return
        is_raised = before and self.job.terms and before.budget != self.job.terms.budget
        self._follow_terms(self.roster.in_state("failed") if is_raised else [])

    def _follow_terms(self, returning: Sequence[Teammate]) -> None:
        self.job.unpause()
        for mate in self.roster.all():
            self.roster.sync_mode(mate)
        for mate in returning:
            self._bring_back(mate)
        self.lead.services.user.reconsider()
        self.trial.start()
        self.retry_held()
        self.scheduler.schedule()

    def _unapproved_agents(self) -> list[str]:
        """The other programs among the teammates. One that came back with the team asks only when it gets work."""
        names, job = {mate.agent for mate in self.roster.in_state("ready", "working") if mate.agent}, self.job.record
        return sorted(name for name in names if job and not self._lanes.permits.is_given(name, job.id))

    def _members(self, mates: Iterable[Teammate]) -> list[Member]:
        return [Member(mate.name, mate.role, mate.plan_required, mate.model, mate.agent) for mate in mates]

    async def resume(self) -> None:
        """Says where an earlier run left off and, if work is left, offers to go on."""
        lead = self.lead
        await self._catch_up()
        await self.reporter.look_up()
        done, left = self.reporter.progress()
        state = record.state if (record := self.job.record) else None
        was_cut_off = self.roster.in_state("working") or self.mailbox.pending() or self.reporter.is_owed
        if state == "ended" or not (left or was_cut_off):
            return
        is_reported = state == "reported" and not was_cut_off
        # A review needs no teammate, and sending a task back asks for them. A push needs the terms to hold.
        only_reviews = is_reported and all(each.task.status == "in_review" for each in left)
        if only_reviews and not (self.approval.is_skipped or (record and record.terms.pushes)):
            return
        so_far = self.reporter.so_far()
        text = "\n".join([so_far, *capped(done), *capped(left)])
        # The report in the chat already lists the tasks.
        lead.transcript.flash(so_far if is_reported else text)
        try:
            await self.start()
        except ToolDenied:
            lead.transcript.flash(
                "The team stays offline. /team resume starts it; /team release frees its tasks.", "warning"
            )
            text += "\nThe team stays offline."
        lead.inbox.remind(text)

    def end_job_if_unused(self) -> None:
        """A job with no task gives no report to end with, so it ends once all of its teammates are offline."""
        if not self.job.terms or self._is_starting or self.roster.is_lead_busy:
            return
        if not any(map(self.roster.agent, self.roster.all())) and not self.job.tasks() and not self.job.late_tasks():
            self.job.end()

    def retry_held(self) -> int:
        return self.completion.retry_held() if self.job.is_approved else 0

    def check_newcomer(self, name: str) -> None:
        if not _NAME.fullmatch(name) or name.casefold() in (LEAD, USER, APP):
            raise UserError(f"{name!r} cannot name a teammate. Use up to 24 letters, digits and dashes.")
        known = self.roster.find(name)
        is_in_this_job = known and (
            self.roster.is_busy(known)
            or self.assignments.task_of(known)
            or (self.job.takes_more and known.id in self._spawned)
        )
        if known and is_in_this_job and self.roster.state(known) not in ("dismissed", "failed"):
            raise UserError(f"There already is a teammate {known.name}. Write to it, or choose another name.")
        if not known and len(self.roster.all()) >= MAX_TEAMMATES:
            raise UserError(f"A team has at most {MAX_TEAMMATES} teammates.")

    async def spawn(self, member: Member, prompt: str) -> bool:
        """Returns whether it starts on the prompt, there being no task for it on the board."""
        name, role = member.name, member.role
        lanes, known = await self._repository.ready_if_git(), self.roster.find(name)
        if known:
            name = known.name
            self.mailbox.count_return(name)
        if known and (agent := self.roster.agent(known)) and not self.roster.is_busy(known):
            await self._context.host.stop_agent(agent)
        lane = known.lane if known else lanes.free_name(name) if lanes else ""
        id = known.id if known else secrets.token_hex(8)
        mate = Teammate(id, name, role, prompt, lane, member.plan_required, member.model, member.agent)
        self.job.take_in_new_tasks()
        has_tasks = any(
            task.status == "pending"
            and (task.owner.casefold() == name.casefold() or (not task.owner and task.role in ("", role.casefold())))
            for task in self.job.tasks()
        )
        with self._context.store.transaction():
            self.roster.add(mate)
            self.mailbox.log(LEAD, name, prompt)
            agent = self.roster.bring_online(mate)
            if known and known.agent != mate.agent:
                self.briefer.start_afresh(agent)
            agent.transcript.notice(f"From {LEAD}: {prompt}")
            self.briefer.hand_over_brief(agent, mate, wakes=not has_tasks)
        self._spawned.add(mate.id)
        # It may have been handed a task while its old self was being stopped.
        _wake_for_mail(agent)
        if has_tasks:
            self.scheduler.expect_a_claim()
        self.scheduler.schedule()
        return not has_tasks

    async def force_stop(self, mate: Teammate) -> None:
        """Needs no cooperation from the teammate."""
        self.roster.note(mate, "is dismissed")
        if agent := self.roster.agent(mate):
            await self._context.host.stop_agent(agent)
        self.lead.inbox.remind(f"The user stopped {mate.name}. {self.let_go(mate, 'the user stopped it')}".strip())
        self.scheduler.schedule()

    def let_go(self, mate: Teammate, why: str) -> str:
        """Frees the task of a teammate that has stopped, and keeps its lane. Returns that in words."""
        task = self.assignments.task_of(mate)
        with self._context.store.transaction():
            self.roster.note(mate, "rests")
            self.mailbox.withdraw(mate.name)
            if task is None:
                return ""
            self.assignments.release(mate, why)
        return f"Task #{task.id} is free again" + (
            f", with its work so far in the lane {task.lane}." if task.lane else "."
        )

    def close(self) -> None:
        self.scheduler.close()
        self.mailbox.close()
        self.trial.stop()
        self.job.close()

    async def _catch_up(self) -> None:
        """After a crash: a task whose commit is on the base is done, whatever the board had time to note."""
        if await self._repository.ready_if_git() and (self.assignments.open() or self._board.in_review()):
            await self._repository.recover()
        self.scheduler.settle()

    def _bring_back(self, mate: Teammate) -> None:
        roster = self.roster
        agent = roster.bring_online(mate)
        roster.sync_mode(mate)
        if roster.state(mate) == "interrupted" and not self._context.options.headless:
            self.lead.transcript.flash(f"{mate.name} was interrupted, and waits for you: /team open {mate.name}")
            return
        roster.note(mate, "is brought back")
        if assignment := self.assignments.of(mate):
            self.assignments.set_reminded(assignment, False)
        if (roster.state(mate) == "working" or assignment) and not self.status.waits_for(mate):
            agent.inbox.post(f"<system-reminder>\n{_RESTARTED}\n</system-reminder>", wakes=True)
        else:
            # Mail that came before the crash, if there is any.
            _wake_for_mail(agent)


def _wake_for_mail(agent: Agent) -> None:
    """Woken for nothing, it would look busy just when the scheduler wants to give it a task."""
    if any(item.wakes for item in agent.inbox.items()):
        agent.inbox.on_wake()
