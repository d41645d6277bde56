"""Keeps the team's screen current. A drawing works out only the tasks that changed or that have a lane."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

from tui_agent.agent.context import Context
from tui_agent.parallel.lanes.services import LaneServices
from tui_agent.parallel.tasks.board import Board
from tui_agent.parallel.tasks.task import Task
from tui_agent.parallel.team.activity import Activities
from tui_agent.parallel.team.costs import Share
from tui_agent.parallel.team.landing_log import LandingLog
from tui_agent.parallel.team.rows import Rows
from tui_agent.parallel.team.team import MAX_TEAMMATES, Team
from tui_agent.parallel.terms import TeamJob
from tui_agent.protocol.events import TeamChanged
from tui_agent.protocol.menus import RowAction
from tui_agent.protocol.team import TaskRow, TaskState, TeamSummary

_GOAL_CHARS = 40


class TeamScreen:
    def __init__(
        self,
        team: Team,
        context: Context,
        board: Board,
        lanes: LaneServices,
        activities: Activities,
        landings: LandingLog,
    ) -> None:
        self._team = team
        self._context = context
        self._board = board
        self._maker = Rows(team, lanes, activities, landings)
        self._job: int | None = None
        self._located = team.reporter.landings
        self._summary: TeamSummary | None = None
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._revision = self._board.revision()
        self._rows: dict[int, TaskRow] = {}
        self._states: Counter[TaskState] = Counter()
        self._shares: dict[int, Share] = {}
        self._share = Share()
        self._watched: set[int] = set()
        """Those that can change with no entry in the board's log: at work, in a lane, or yet to join the job."""
        self._taskless: set[int] = set()

    def draw(self, *, is_paused: bool) -> None:
        if (job := self._team.job.record) is None:
            return
        located = self._team.reporter.landings
        # Git has been asked where the commits are, which may change any finished row.
        if is_whole := job.id != self._job or located is not self._located:
            self._job, self._located = job.id, located
            self._start_afresh()
            tasks = self._team.job.tasks()
            self._watched = {task.id for task in self._team.job.free_tasks()} if job.state == "running" else set()
        else:
            revision = self._board.revision()
            tasks = self._board.some(self._board.changed_since(self._revision) | self._watched)
            self._revision, self._watched = revision, set()
        is_paused = is_paused or self._team.job.is_paused
        removed = [task.id for task in tasks if task.job != job.id and task.id in self._rows]
        changed = [row for row in self._task_rows(job, tasks, is_paused) if self._keep(row)]
        taskless = list(self._taskless_rows(is_paused))
        changed += filter(self._keep, taskless)
        removed += self._taskless - {row.id for row in taskless}
        self._taskless = {row.id for row in taskless}
        for id in removed:
            self._forget(id)
        before, self._summary = self._summary, self._summarise(job, is_paused)
        if is_whole or changed or removed or before != self._summary:
            self._context.emit(TeamChanged(self._team.lead.id, self._summary, tuple(changed), tuple(removed), is_whole))

    def _task_rows(self, job: TeamJob, tasks: Iterable[Task], is_paused: bool) -> Iterator[TaskRow]:
        costs = self._team.costs
        for task in tasks:
            if task.job != job.id:
                self._watched |= {task.id} if task.is_open and task.conversation == job.conversation else set()
                continue
            work, cost = self._team.reviews.work(task.id), costs.of_task(task)
            share = costs.share(task, work, cost)
            self._share += share - self._shares.get(task.id, Share())
            self._shares[task.id] = share
            row = self._maker.of_task(task, work, cost, is_paused=is_paused)
            # Its cost is final only once its teammate has moved on.
            if task.status == "in_progress" or (row.lanes and task.is_open) or costs.is_growing(task):
                self._watched.add(task.id)
            yield row

    def _taskless_rows(self, is_paused: bool) -> Iterator[TaskRow]:
        """Teammates that work on their brief or on mail. Between two tasks a teammate has no row."""
        team, mates = self._team, self._team.roster.all()
        for id, mate in enumerate(mates, -MAX_TEAMMATES):
            agent = team.roster.agent(mate)
            if not self._states.total() or (agent and team.workplaces.is_in_own(agent, mate)):
                yield self._maker.of_teammate(id, mate, is_paused=is_paused)

    def _keep(self, row: TaskRow) -> bool:
        """Whether it is news."""
        before, self._rows[row.id] = self._rows.get(row.id), row
        if row.id > 0:
            self._states[row.state] += 1
            self._states.subtract([before.state] if before else [])
        return row != before

    def _forget(self, id: int) -> None:
        row = self._rows.pop(id)
        if id > 0:
            self._states[row.state] -= 1
            self._share -= self._shares.pop(id)

    def _summarise(self, job: TeamJob, is_paused: bool) -> TeamSummary:
        team, states = self._team, self._states
        goal = textwrap.shorten(job.outset.goal[: 4 * _GOAL_CHARS], _GOAL_CHARS, placeholder="…")
        state = self._state(job, is_paused)
        offered = (
            (RowAction("e", "terms", "/team terms"), team.job.terms),
            (RowAction("r", "resume", "/team resume"), not team.job.is_approved and state != "ended"),
            (RowAction("m", "teammates", "/team menu"), True),
            (RowAction("o", "report", "/team report"), True),
            (RowAction("g", "pull request", "/team pr"), job.terms.landing == "pr" and states["landed"]),
        )
        return TeamSummary(
            state,
            self._context.project.name,
            job.terms.base or "",
            goal.strip("…") and goal,
            states["landed"] + states["done"],
            states.total() - states["cancelled"],
            team.costs.parts(self._share),
            job.terms.budget.usd,
            team.trial.state,
            bool(team.job.terms and team.job.terms.keeps_working),
            "" if state == "ended" else self._alert(job, is_paused),
            tuple(action for action, applies in offered if applies),
        )

    def _state(self, job: TeamJob, is_paused: bool) -> Literal["working", "paused", "ended"]:
        """After its report, a job stays on screen only while something is in review or under way again."""
        is_live = any(self._states[state] for state in ("in_review", "working", "asks", "landing"))
        if job.state != "running" and not is_live:
            return "ended"
        return "paused" if is_paused or (job.state == "running" and not self._team.job.is_approved) else "working"

    def _alert(self, job: TeamJob, is_paused: bool) -> str:
        team, states = self._team, self._states
        if not team.job.is_approved:
            left = states.total() - sum(states[state] for state in ("in_review", "landed", "done", "cancelled"))
            return "The team is offline. /team resume starts it." if left or job.state == "running" else ""
        if team.job.is_paused:
            return "The check cannot start. /team terms mends it."
        if is_paused:
            return "Each agent stops before its next step. Ctrl+P goes on."
        if failed := team.roster.in_state("failed"):
            return f"{', '.join(mate.name for mate in failed)} failed. The chat says why."
        return ""
