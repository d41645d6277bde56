"""Plugs each conversation's team into the loop's seams."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tui_agent.agent.agent import Agent
from tui_agent.agent.context import Context
from tui_agent.agent.feature import Command, Feature, OpenSource, PendingCall
from tui_agent.agent.tool import AnyTool, ToolOutput
from tui_agent.parallel.lanes.services import JobsIn, LaneServices
from tui_agent.parallel.tasks.board import Board
from tui_agent.parallel.tasks.task import Task, numbered
from tui_agent.parallel.tasks.tools import NewTask
from tui_agent.parallel.team import records, tools
from tui_agent.parallel.team.command import run_team_command
from tui_agent.parallel.team.roster import LEAD
from tui_agent.parallel.team.run_check import RunCheck
from tui_agent.parallel.team.task_update import TaskUpdate
from tui_agent.parallel.team.team import Team
from tui_agent.parallel.team.turn import TeammateTurn
from tui_agent.parallel.team.window import TeamWindow
from tui_agent.parallel.terms import Terms
from tui_agent.protocol.access import Lands
from tui_agent.protocol.events import PauseChanged, RunFailed, Toast
from tui_agent.protocol.menus import CommandInfo
from tui_agent.protocol.status import AgentStatus

if TYPE_CHECKING:
    from tui_agent.parallel.team.pull_request import TeamPullRequest


class Teams(Feature):
    hears_outside_agents = True

    def __init__(self, context: Context, board: Board, lanes: LaneServices, jobs_in: JobsIn) -> None:
        self._context = context
        self._board = board
        self._lanes = lanes
        self._jobs_in = jobs_in
        self._host = context.host
        self._teams: dict[str, Team] = {}
        self._turns: dict[str, TeammateTurn] = {}
        self._wanting_a_job: set[str] = set()
        """Leads that have, in this turn, added tasks that no job has."""
        self._job_watchers: list[Callable[[], None]] = []
        self._reminded: set[str] = set()
        self._statuses: dict[str, AgentStatus] = {}
        self._unpaused = asyncio.Event()
        self._unpaused.set()
        self._window = TeamWindow(context, board, lanes, self._teams, self._is_paused)
        self._pull_requests: dict[str, TeamPullRequest] = {}
        records.migrate(context.store)
        board.watch(self._on_board_change)
        lanes.repository.watch(lambda lane: None if lane else self._reschedule())
        self._host.watch(self._on_agent_change)

    def team_of(self, agent: Agent) -> Team:
        if agent.conversation not in self._teams:
            lead = self._host.find(agent.conversation) or agent
            self._teams[agent.conversation] = Team(
                lead, self._context, self._board, self._lanes, self._jobs_in, self._job_changed, self._is_paused
            )
        return self._teams[agent.conversation]

    def running_terms(self) -> list[Terms]:
        return [team.job.terms for team in self._teams.values() if team.job.terms]

    def watch_jobs(self, on_change: Callable[[], None]) -> None:
        """Hear of each job that starts, ends or gets other terms."""
        self._job_watchers.append(on_change)

    def tools(self, agent: Agent) -> Sequence[AnyTool]:
        own = (tools.ListTeammates, tools.SendMessage, tools.Respond)
        update = TaskUpdate(self.team_of, self._board, self._lanes.repository)
        has_check = agent.kind == "teammate" and self.team_of(agent).check()
        return [
            update,
            tools.Spawn(self.team_of, self._lanes),
            *(kind(self.team_of) for kind in own),
            *([RunCheck(self.team_of, self._lanes)] if has_check else []),
        ]

    def commands(self) -> Sequence[Command]:
        team = CommandInfo("team", "Show and steer the team", "[terms|menu|report|pr|mail|stop NAME|…]")
        return [
            Command(team, self._run_command, detached=True),
            Command(CommandInfo("pause", "Pause all agents, or let them go on", key="ctrl+p"), self._toggle_pause),
        ]

    async def on_open(self, agent: Agent, source: OpenSource) -> None:
        team = self.team_of(agent)
        self._window.draw_soon()
        if team.roster.all():
            self._host.run_between_turns(agent, "/team resume", team.resume)
            self._send_if_due(team)

    def on_settings_changed(self) -> None:
        for team in self._teams.values():
            team.places.recount()
        self._reschedule()

    async def on_prompt(self, agent: Agent, text: str) -> None:
        if agent.kind != "subagent":
            team = self.team_of(agent)
            team.mailbox.note_progress()
            team.retry_held()
            if (mate := team.roster.behind(agent)) is None:
                team.approval.note_prompt(text)
                team.job.note_prompt()
            elif assignment := team.assignments.of(mate):
                team.assignments.set_reminded(assignment, False)
                team.roster.set_awaits(mate, "")

    async def on_turn_start(self, agent: Agent) -> None:
        if not self._unpaused.is_set():
            # Held here, a prompt is still in the inbox, from where Esc or a crash returns it to the draft.
            agent.report(queued=tuple(item.typed for item in agent.inbox.items() if item.typed is not None))
            await self._wait_if_paused(agent)
        if turn := self._new_turn(agent):
            self._turns[agent.id] = turn
            await turn.begin()

    async def before_round(self, agent: Agent) -> None:
        self._window.activities.end_round(agent)
        await self._wait_if_paused(agent)
        if agent.kind == "lead":
            self.team_of(agent).scheduler.release_held_back()
        elif turn := self._turns.get(agent.id):
            await turn.before_round()
        elif turn := self._turns.get(agent.owner.id):
            await turn.wait_for_place()
            self.team_of(agent).budget.count_round(agent.owner)

    def after_outside_step(self, agent: Agent) -> bool:
        turn = self._turns.get(agent.id)
        return bool(turn and turn.after_outside_step()) or self._is_paused()

    async def before_tool(self, agent: Agent, pending: PendingCall) -> None:
        if not pending.by_user:
            await self._wait_if_paused(agent)
        if turn := self._turns.get(agent.owner.id):
            await turn.before_tool(agent, pending)
            # Another program's status names its step, whether it asked or not.
            if not agent.outside or isinstance(pending.access, Lands):
                self._window.activities.begin(agent, pending)
            self._window.draw_soon()

    def on_denied(self, agent: Agent, pending: PendingCall) -> None:
        if turn := self._turns.get(agent.owner.id):
            turn.on_denied(pending)

    async def after_tool(self, agent: Agent, pending: PendingCall, output: ToolOutput) -> ToolOutput:
        self._window.activities.end(agent, pending)
        if turn := self._turns.get(agent.owner.id):
            turn.after_tool(pending, output)
        if agent.kind == "lead" and isinstance(task := output.data, Task) and task.status == "pending":
            team = self.team_of(agent)
            team.job.note_lead_adds()
            if isinstance(pending.args, NewTask):
                team.scheduler.hold_back(task.id)
            if team.job.is_approved and not team.is_in_job(task.id):
                self._wanting_a_job.add(agent.id)
        return output

    async def veto_stop(self, agent: Agent, answer: str) -> str | None:
        if turn := self._turns.get(agent.id):
            return await turn.veto_stop(answer)
        team = self.team_of(agent)
        if agent.kind != "lead" or not team.job.is_approved or agent.id in self._reminded:
            return None
        if names := ", ".join(mate.name for mate in team.status.awaiting(LEAD)):
            self._reminded.add(agent.id)
            return f"{names} cannot go on without your answer. Give it with send_message, or ask the user."
        return None

    async def on_turn_end(self, agent: Agent) -> None:
        self._window.activities.end_round(agent)
        if agent.kind == "lead":
            team, wants_a_job = self.team_of(agent), agent.id in self._wanting_a_job
            self._wanting_a_job.discard(agent.id)
            self._reminded.discard(agent.id)
            team.scheduler.release_held_back()
            if agent.last_ending and agent.last_ending.outcome == "done":
                team.scheduler.report_if_nothing_was_claimed()
                if wants_a_job:
                    self._host.run_between_turns(agent, "/team resume", team.offer_new_job)
        elif agent.kind == "subagent" and (turn := self._turns.get(agent.owner.id)):
            turn.end_subagent(agent)
        # Esc or a fault can end a turn before this feature has heard of it.
        elif turn := self._turns.pop(agent.id, None) or self._new_turn(agent):
            await turn.end()

    def carry_over(self, agent: Agent) -> str | None:
        team = self.team_of(agent)
        if agent.kind == "subagent" or not (mates := team.roster.all()):
            return None
        asked = [
            f"Request {each.id} ({each.kind}) from {each.sender} to {each.recipient} is pending."
            for each in team.mailbox.pending()
        ]
        if (mate := team.roster.behind(agent)) is None:
            return "\n".join([f"Your team: {', '.join(f'{each.name} ({each.role})' for each in mates)}.", *asked])
        task, lane = team.assignments.task_of(mate), self._lanes.placement.lane_of(agent)
        lines = [f"You are {mate.name} ({mate.role}). The lead's brief: {mate.prompt[: agent.window // 4]}"]
        lines += [
            team.briefer.text(agent, task)[: agent.window // 2] if task else "You hold no task.",
            f"Your lane is {lane}." if lane else "",
        ]
        return "\n".join(filter(None, [*lines, *asked]))

    async def on_close(self, agent: Agent) -> None:
        if team := self._teams.pop(agent.conversation, None):
            team.close()
            self._window.close(team)
            self._pull_requests.pop(team.lead.id, None)
            self._job_changed()
            if team.job.is_approved and (left := team.job.unfinished()):
                agent.emit(RunFailed(f"The team did not finish {numbered([task.id for task in left])}."))

    def _job_changed(self) -> None:
        self._host.keep_working("team", any(terms.keeps_working for terms in self.running_terms()))
        for team in self._teams.values():
            team.costs.note_start()
            self._send_if_due(team)
            self._window.draw_soon()
        for watcher in self._job_watchers:
            watcher()

    def _new_turn(self, agent: Agent) -> TeammateTurn | None:
        team = self.team_of(agent)
        mate = team.roster.behind(agent) if agent.kind == "teammate" else None
        return TeammateTurn(team, agent, mate, self._lanes.repository) if mate else None

    async def _run_command(self, agent: Agent, arguments: str) -> None:
        team = self.team_of(agent)
        if arguments.strip() == "pr":
            await self._pull_request_of(team).send_on_request()
        else:
            await run_team_command(self._context, self._window, team, agent, arguments)

    def _pull_request_of(self, team: Team) -> TeamPullRequest:
        from tui_agent.parallel.team.pull_request import TeamPullRequest

        return self._pull_requests.setdefault(team.lead.id, TeamPullRequest(team, self._lanes.repository))

    def _send_if_due(self, team: Team) -> None:
        if (job := team.job.record) and job.terms.landing == "pr" and job.state != "running":
            self._host.detach(self._pull_request_of(team).send_if_due())

    def _on_board_change(self, changed: set[int]) -> None:
        self._window.announce_landings(changed)
        self._reschedule()
        for team in self._teams.values():
            self._send_if_due(team)

    def _is_paused(self) -> bool:
        return not self._unpaused.is_set()

    async def _wait_if_paused(self, agent: Agent) -> None:
        if not self._unpaused.is_set():
            agent.report(activity="Paused; Ctrl+P goes on")
            await self._unpaused.wait()

    async def _toggle_pause(self, agent: Agent, arguments: str) -> None:
        if self._unpaused.is_set():
            self._unpaused.clear()
            agent.emit(Toast("Paused. Each agent stops before its next step; Ctrl+P goes on.", "warning"))
        else:
            self._unpaused.set()
            agent.emit(Toast("Going on."))
        agent.emit(PauseChanged(not self._unpaused.is_set()))
        self._window.draw_soon()

    def _reschedule(self) -> None:
        for team in self._teams.values():
            team.scheduler.schedule()
        self._window.draw_soon()

    def _on_agent_change(self, agent: Agent) -> None:
        team = self._teams.get(agent.conversation)
        before, self._statuses[agent.id] = self._statuses.get(agent.id), agent.status
        self._window.draw_soon()
        if team is None or before is None:
            return
        if agent is team.lead and before.mode != agent.mode:
            for mate in team.roster.all():
                if agent.mode == "plan":
                    team.roster.approve_plan(mate, False)
                team.roster.sync_mode(mate)
        elif before.state != agent.status.state:
            if agent.status.state == "asks" and (turn := self._turns.get(agent.id)):
                turn.free_place()
                self._window.announce_question(team, agent)
            team.scheduler.schedule()
        if self._host.find(agent.id) is None or (agent is team.lead and before.state != agent.status.state):
            team.end_job_if_unused()
