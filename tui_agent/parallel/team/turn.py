"""What holds for a teammate in each round and call, and what becomes of it when its turn ends."""

import asyncio

from tui_agent.agent.agent import Agent
from tui_agent.agent.ending import TurnStopped
from tui_agent.agent.feature import PendingCall
from tui_agent.agent.tool import ToolDenied, ToolError, ToolOutput
from tui_agent.parallel.lanes.repository import Repository
from tui_agent.parallel.lanes.tools import CloseoutArguments
from tui_agent.parallel.tasks.tools import TaskChanges, claimed_by
from tui_agent.parallel.team.hand_in import HandIn
from tui_agent.parallel.team.roster import Teammate
from tui_agent.parallel.team.team import Team
from tui_agent.parallel.team.tools import Mail
from tui_agent.permissions.gate import Gate
from tui_agent.protocol.access import Access, Acts, Edits, Runs, StartsAgents
from tui_agent.protocol.errors import UserError


class TeammateTurn:
    def __init__(self, team: Team, agent: Agent, mate: Teammate, repository: Repository) -> None:
        self._team = team
        self._roster = team.roster
        self._assignments = team.assignments
        self._agent = agent
        self._mate = mate
        self._checkout = repository.checkout
        self._hand_in = HandIn(team, agent, mate, repository)
        self._has_place = False
        self._queueing = asyncio.Lock()
        self._is_first_round = True
        self._has_just_written = False
        self._is_handing_in = False

    async def begin(self) -> None:
        if not self._team.job.is_approved:
            raise TurnStopped("The team is offline. /team resume starts it.", "interrupted")
        self._roster.note(self._mate, "begins")
        self._assignments.close_turn(self._mate)
        await self.wait_for_place()

    async def wait_for_place(self) -> None:
        """One of the `atOnce`, which the teammate shares with its subagents. It needs none while it asks the user."""
        places = self._team.places
        async with self._queueing:
            if not self._has_place and not self._roster.is_asking(self._mate):
                if places.are_all_taken:
                    self._agent.report(activity=f"Waiting: {self._team.settings().atOnce} work at once")
                await places.take()
                self._has_place = True
                if self._roster.is_asking(self._mate):
                    self.free_place()

    def free_place(self) -> None:
        if self._has_place:
            self._has_place = False
            self._team.places.free()

    async def before_round(self) -> None:
        team, mate = self._team, self._mate
        await team.job.wait_if_paused(self._agent)
        await self.wait_for_place()
        for request in team.mailbox.pending() if mate.agent else ():
            # It has no tool to answer with.
            if (request.kind, request.recipient) == ("shutdown", mate.name):
                team.mailbox.respond(request.id, mate.name, True, "")
        if self._roster.state(mate) == "dismissed":
            raise TurnStopped("Shut down.", "done")
        team.budget.count_round(self._agent)
        team.lead.report_usage()
        team.scheduler.take_up(mate)
        if task := self._assignments.task_of(mate):
            team.briefer.freshen(self._agent, task)
        elif self._is_first_round:
            # It may have been offline when the task ended, or a crash may have taken the result that said so.
            team.briefer.take_back(self._agent)
        if task or self._is_first_round:
            self._is_first_round = False
            self._roster.note(mate, "begins")
            try:
                await team.workplaces.place(self._agent, mate)
            except UserError as error:
                raise TurnStopped(f"It could not get a lane: {error}") from error

    def after_outside_step(self) -> bool:
        """Whether it must come back to `before_round`. A step counts as a round."""
        self._team.budget.count_round(self._agent)
        return self._team.job.is_paused

    async def before_tool(self, agent: Agent, pending: PendingCall) -> None:
        """`agent` is the teammate or one of its subagents."""
        team, mate, args, access = self._team, self._mate, pending.args, pending.access
        team.scheduler.take_up(mate)
        if agent is self._agent:
            self._is_handing_in = isinstance(args, TaskChanges)
        self._has_just_written = isinstance(args, Mail) or (self._has_just_written and not _is_work(access))
        task, claimed = self._assignments.task_of(mate), claimed_by(args)
        if claimed and task and claimed != task.id:
            raise ToolError(f"Finish task #{task.id} first.")
        if claimed and not task and not team.is_in_job(claimed):
            raise ToolError(f"Task #{claimed} is no part of this team's job. Leave it to the lead.")
        if claimed and not task and await team.workplaces.has_own_work(self._agent, mate):
            raise ToolError("A task gets a new lane. First land the work in this one, with worktree_closeout.")
        if task and isinstance(args, CloseoutArguments) and args.name == task.lane:
            raise ToolError(f"This lane is task #{task.id}'s. task_update with completed lands it.")
        is_change = isinstance(access, Edits) or pending.is_changing_command
        if team.job.base is None or not (is_change or isinstance(access, StartsAgents)):
            return
        if agent is self._agent:
            try:
                await team.workplaces.place(agent, mate)
            except UserError as error:
                raise ToolError(f"You have no lane to work in: {error}") from error
        # This holds in every mode.
        workspace = agent.workspace
        if is_change and (
            workspace.root == self._checkout or Gate.writes_in(pending.access, self._checkout, workspace)
        ):
            raise ToolDenied(f"Denied: that is the user's checkout. Work in {workspace.root}.")

    def on_denied(self, pending: PendingCall) -> None:
        if isinstance(pending.access, Edits | Acts) or pending.is_changing_command:
            self._assignments.note_work(self._mate, was_denied=True)

    def after_tool(self, pending: PendingCall, output: ToolOutput) -> None:
        if self._team.job.base is None and isinstance(pending.access, Edits) and not output.failed:
            self._assignments.note_work(self._mate, has_edited=True)

    def end_subagent(self, subagent: Agent) -> None:
        """The one that runs while it hands in its task is the reviewer, whose cost is counted apart."""
        if not self._is_handing_in:
            self._team.costs.note_subagent(self._mate, subagent)

    async def veto_stop(self, answer: str) -> str | None:
        if self._agent.outside:
            return await self._hand_in.after(answer)
        assignment = self._assignments.of(self._mate)
        # One that worked on after its mail may only have been reporting, so it gets the reminder.
        may_rest = self._may_rest() and (self._has_just_written or self._team.status.waits_for(self._mate) != "answer")
        if assignment is None or assignment.reminded or may_rest:
            return None
        self._assignments.set_reminded(assignment, True)
        return f"Task #{assignment.task} is unfinished. Finish it and call task_update: completed, or failed and why."

    async def end(self) -> None:
        team, roster, mate, ending = self._team, self._roster, self._mate, self._agent.last_ending
        self.free_place()
        self._assignments.close_turn(mate)
        if ending is None or self._agent.is_closing or not team.job.is_approved:
            return
        with self._agent.services.store.transaction():
            if roster.state(mate) == "dismissed":
                team.let_go(mate, f"{mate.name} shut down")
            elif ending.outcome == "interrupted":
                roster.note(mate, "is interrupted")
            elif ending.outcome != "done":
                roster.note(mate, "fails")
                freed = team.let_go(mate, f"{mate.name} failed")
                team.mailbox.tell_lead(f"{mate.name} has failed. {ending.text} {freed}".strip(), is_trouble=True)
            else:
                roster.note(mate, "rests")
                if not self._may_rest():
                    self._assignments.fail(mate, f"{mate.name} stopped with it unfinished: {ending.text[:500]}")
        await team.workplaces.drop_own_if_unused(self._agent, mate)

    def _may_rest(self) -> bool:
        return bool(self._team.status.waits_for(self._mate)) or any(item.wakes for item in self._agent.inbox.items())


def _is_work(access: Access) -> bool:
    return isinstance(access, Edits | Runs)
