"""The one question that starts a job, and that changes its terms later."""

import shutil
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tui_agent.agent.agent import Agent
from tui_agent.agent.context import Context
from tui_agent.agent.tool import ToolDenied, UserRefused
from tui_agent.parallel.lanes.repository import Repository
from tui_agent.parallel.tasks.board import Board
from tui_agent.parallel.tasks.task import Task, numbered
from tui_agent.parallel.team.budget import spent_by
from tui_agent.parallel.team.first_terms import (
    ProposedTerms,
    given_terms,
    offered_terms,
    released_terms,
    with_proposed_budget,
)
from tui_agent.parallel.team.job import CurrentJob
from tui_agent.parallel.team.own_branch import with_own_branch
from tui_agent.parallel.team.settings import read_team_settings
from tui_agent.parallel.team.terms_dialog import BadTerm, Member, as_left, planned, rows_of, spoken_limits, terms_from
from tui_agent.parallel.terms import Outset, Terms
from tui_agent.protocol.access import Acts
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.terms import TermsAsk
from tui_agent.protocol.wording import first_few
from tui_agent.system.threads import in_thread

MOST_LISTED = 200
GOAL_CHARS = 4_000
_GOAL_PROMPTS = 3
_PAUSED = "The team is paused. Save tries the check again, so you may also mend the cause elsewhere."


class Approval:
    def __init__(self, lead: Agent, context: Context, repository: Repository, board: Board, job: CurrentJob) -> None:
        self._lead = lead
        self._context = context
        self._repository = repository
        self._board = board
        self._job = job
        self._prompts: deque[str] = deque(maxlen=_GOAL_PROMPTS)
        self._spent_before_prompt: tuple[float | None, int] | None = None
        self.is_asking = False

    def note_prompt(self, text: str) -> None:
        """What the user says between jobs is the next one's goal, and planning it counts towards its budget."""
        self._prompts.append(text[:GOAL_CHARS])
        self._spent_before_prompt = spent_by(self._lead, self._lead.id)

    def forget_prompts(self) -> None:
        self._prompts.clear()

    async def start(self, roster: Sequence[Member], proposed: ProposedTerms, so_far: str, *, adds_work: bool) -> None:
        """Starts a job, or takes up the one that an earlier run left. Raises `ToolDenied`."""
        job, lead, context = self._job, self._lead, self._context
        record, resumed, is_skipped = job.record, job.to_resume(adds_work=adds_work), self.is_skipped
        budget = read_team_settings(context.settings()).budget.limits
        released = None if record else released_terms(lead, budget, is_asked=not is_skipped)
        earlier = resumed.terms if resumed else released
        terms = await given_terms(context, self._repository, earlier)
        if terms.base is None:
            lead.transcript.notice("This is no git repository, so teammates share the folder, unchecked.", "warning")
        uncommitted = await self._repository.registry.uncommitted() if terms.base else ()
        job.stake_claim()
        try:
            if resumed:
                tasks = [task for task in (*job.tasks(), *job.late_tasks()) if task.is_open]
            else:
                tasks = self._tasks_for(terms, is_skipped)
                terms = job.with_check_of(tasks, terms)
                tasks = [task for task in tasks if task.is_open]
            if is_skipped:
                terms = await self._with_own_branch(terms)
                await self._make_base(terms)
                if terms.base and (where := await self._runner_terms(terms)):
                    lead.transcript.notice(where)
                if uncommitted:
                    lead.inbox.remind(
                        f"Teammates will lack the checkout's uncommitted changes: {first_few(uncommitted, 10)}"
                    )
            else:
                if terms.edits is None:
                    last = record.terms if record and record.terms.edits is not None else None
                    terms, notes = await offered_terms(context, self._repository, terms, proposed, last)
                else:
                    terms, notes = with_proposed_budget(terms, proposed)
                terms = await self._with_own_branch(terms)
                title = "Bring back the team?" if earlier else "Start this team?"
                lacking = [path for path in uncommitted if f"/{path}" not in terms.copy]
                detail = self._detail(roster, so_far if earlier else "", lacking)
                terms = await self._ask(title, detail, "Start", terms, notes, tasks, roster)
            if resumed:
                # With no dialog to raise it in, a budget is for one run.
                job.go_on(terms, self._counting_from_now(resumed.outset) if is_skipped else None)
            else:
                outset = await self._outset(terms)
                left = job.meant_for_another_base(terms) if is_skipped else []
                job.begin(terms, outset, self._tasks_for(terms, is_skipped))
                if left:
                    news = f"Left out, as their own job lands on another branch: {numbered([e.id for e in left])}."
                    lead.transcript.notice(f"{news} Resume that conversation, or give --base.", "warning")
                    lead.inbox.remind(news)
        except BadTerm as error:
            raise ToolDenied(f"The team cannot start. {error}") from None
        finally:
            job.drop_claim()

    async def change(self, roster: Sequence[Member], trouble: BadTerm | None = None) -> None:
        """Lets the user edit the terms in force. Raises `ToolDenied` if they leave them."""
        if (terms := self._job.terms) is None:
            raise UserError("No job is running, so there are no terms to change.")
        title = "The check cannot start. Mend the terms?" if trouble else "Change the team's terms?"
        detail = _PAUSED if trouble else "A task that has begun keeps its base."
        tasks = [task for task in self._job.tasks() if task.is_open]
        if terms.edits is None:
            terms = replace(terms, edits=False)
        if terms.base:
            terms = replace(terms, base=await self._repository.registry.present_name(terms.base))
        changed = await self._ask(title, detail, "Save", terms, {}, tasks, roster, trouble)
        self._job.go_on(changed)

    def _tasks_for(self, terms: Terms, is_skipped: bool) -> list[Task]:
        """A new job's. Only the user, who sees them listed or names the base, moves tasks to another base."""
        job = self._job
        found = {task.id: task for task in (*job.free_tasks(), *(each for each in job.tasks() if each.is_open))}
        for task in job.meant_for_another_base(terms) if is_skipped else ():
            found.pop(task.id, None)
        return [found[id] for id in sorted(found)]

    @property
    def is_skipped(self) -> bool:
        lead = self._lead
        by_rule = lead.services.gate.judge("spawn_teammate", Acts(""), lead.mode, lead.workspace).action == "allow"
        return lead.mode == "bypassPermissions" or by_rule

    async def _ask(
        self,
        title: str,
        detail: str,
        accept: str,
        offered: Terms,
        notes: Mapping[str, str],
        tasks: Sequence[Task],
        roster: Sequence[Member],
        trouble: BadTerm | None = None,
    ) -> Terms:
        lead, listed = self._lead, tuple(planned(task, roster) for task in tasks[:MOST_LISTED])
        if offered.keeps_working is None and lead.services.max_budget_usd:
            offered = replace(offered, keeps_working=True)
        detail = "\n".join(filter(None, (detail, await self._runner_terms(offered) if offered.base else "")))
        rows = as_left(rows_of(offered, notes, can_sandbox=shutil.which("bwrap") is not None), (), trouble)
        self.is_asking = True
        try:
            while answer := await lead.services.user.ask(lead, TermsAsk(title, rows, detail, listed, accept)):
                if answer.choice == "no":
                    said = answer.text or "Ask what they want instead."
                    shown = f"You declined the team. {answer.text}".strip()
                    raise UserRefused(f"The user did not want the team. {said}", shown=shown)
                rows = as_left(rows, answer.terms)
                try:
                    return await self._made_real(terms_from(offered, rows))
                except BadTerm as error:
                    rows = as_left(rows, (), error)
        finally:
            self.is_asking = False
        raise ToolDenied("Denied: a team needs approval, and nobody is here to give it. Do the work yourself.")

    async def _runner_terms(self, terms: Terms) -> str:
        """Where code will go. Empty if checks run on this machine."""
        lanes = self._repository.registry
        if not lanes.settings.runner:
            is_withheld = self._context.settings().withholds("lanes.runner")
            return "Checks run on this machine: the project's runner is not trusted." if is_withheld else ""
        from tui_agent.parallel.runners.runner import Runner

        try:
            runner = await in_thread(Runner, lanes.settings.runner, lanes.spawner, lanes.project.checkout)
        except UserError as error:
            return f"No check can run until the settings are mended. {error}"
        return await runner.terms(terms.setup)

    async def _made_real(self, terms: Terms) -> Terms:
        if terms.budget.usd and self._lead.resolved_model.info.prices is None:
            raise BadTerm("budget", f"The price of {self._lead.model} is unknown. Give the budget in tokens or rounds.")
        if terms.has_reviewer and terms.reviewer:
            model = self._lead.services.models.resolve(terms.reviewer)
            if model.needs_login:
                raise BadTerm("reviewer", f"{terms.reviewer} cannot be used. {model.fault or 'It has no key.'}")
        await self._make_base(terms := await self._with_own_branch(terms))
        return terms

    async def _with_own_branch(self, terms: Terms) -> Terms:
        """A job that began on its own branch keeps it, also once the user has checked that out."""
        if (job := self._job.record) and job.state == "running" and job.terms.landing == "pr":
            return terms
        goal = self._prompts[-1] if self._prompts else self._lead.status.title
        return await with_own_branch(self._context, self._repository, terms, goal)

    async def _make_base(self, terms: Terms) -> None:
        """A base that is missing starts where the checkout is."""
        if terms.base is None:
            return
        from tui_agent.system.git import Git

        git, base = Git(self._repository.checkout), terms.base
        if base.startswith("-") or (await in_thread(git.attempt, "check-ref-format", f"refs/heads/{base}")).exit_code:
            raise BadTerm("base", f"{base[:80]!r} cannot name a branch.")
        tip, head = await in_thread(lambda: (git.resolve(f"refs/heads/{base}"), git.resolve("HEAD")))
        if head and not tip:
            if (made := await in_thread(git.attempt, "branch", "--no-track", names=[base, "HEAD"])).exit_code:
                raise BadTerm("base", f"Cannot make the branch {base}: {made.reason}")
            self._lead.transcript.notice(f"Made the branch {base} for the team, from {self._repository.branch}.")

    async def _outset(self, terms: Terms) -> Outset:
        subjects = await self._repository.registry.recent_subjects(terms.base) if terms.base else ()
        goal = "\n\n".join(self._prompts)[-GOAL_CHARS:] or self._lead.status.title
        return self._counting_from_now(Outset(goal, tuple(subjects), self._board.last_id()))

    def _counting_from_now(self, outset: Outset) -> Outset:
        usd, tokens = self._spent_before_prompt or spent_by(self._lead, self._lead.id)
        return replace(outset, usd=usd or 0.0, tokens=tokens)

    def _detail(self, roster: Sequence[Member], so_far: str, uncommitted: Sequence[str]) -> str:
        each = spoken_limits(read_team_settings(self._context.settings()).budgetEach.limits)
        cap = self._lead.services.max_budget_usd
        limits = filter(None, (each and f"each at most {each}", cap and f"this run at most ${cap:g}"))
        lines = (
            so_far,
            "; ".join([f"Team: {', '.join(map(str, roster))}", *map(str, limits)]),
            f"Uncommitted, so not in their lanes: {first_few(uncommitted, 10)}" if uncommitted else "",
        )
        return "\n".join(" ".join(line.split()) for line in lines if line)
