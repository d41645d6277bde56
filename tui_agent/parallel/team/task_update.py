"""The `task_update` tool. It is the team's, since completing a task lands its lane."""

from tui_agent.agent.agent import Agent
from tui_agent.agent.tool import Running, ToolOutput
from tui_agent.parallel.lanes.repository import Repository
from tui_agent.parallel.review.attempts import is_contested
from tui_agent.parallel.tasks.board import Board
from tui_agent.parallel.tasks.rules import checked_texts
from tui_agent.parallel.tasks.task import OPEN, Actor, Task
from tui_agent.parallel.tasks.tools import TaskChanges, change_task
from tui_agent.parallel.team.roster import Teammate
from tui_agent.parallel.team.team import Team
from tui_agent.parallel.team.tools import TeamOf, TeamTool
from tui_agent.protocol.access import Access, Bookkeeping, Lands
from tui_agent.protocol.errors import UserError

_DENIED = "Edits or commands were denied, and no change is on record."


class TaskUpdate(TeamTool[TaskChanges]):
    name = "task_update"
    description = (
        "Change a task. completed lands its lane, then unblocks its dependents; pending releases it. "
        "note: the outcome, for later tasks. message: its commit's."
    )
    arguments = TaskChanges

    def __init__(self, team_of: TeamOf, board: Board, repository: Repository) -> None:
        super().__init__(team_of)
        self._board = board
        self._repository = repository

    def subject(self, args: TaskChanges, agent: Agent) -> str:
        return f"#{args.task_id}"

    def access(self, args: TaskChanges, agent: Agent) -> Access:
        tasks = self._board.some([args.task_id]) if args.status == "completed" else []
        lands = any((task.lane or is_contested(task)) and task.status != "completed" for task in tasks)
        return Lands() if lands else Bookkeeping()

    async def apply(self, args: TaskChanges, call: Running, team: Team) -> ToolOutput:
        board, agent = self._board, call.agent
        task = board.get(args.task_id)
        if task.status == "in_review" and (args.status or args.owner is not None or args.message is not None):
            raise UserError(f"Task #{task.id} is in review, and only the user can accept it, send it back or end it.")
        mate = team.roster.behind(agent)
        if mate and (attempt := team.assignments.attempt_of(mate)) and attempt.task == task.id:
            return await self._update_attempt(args, call, team, mate)
        if is_contested(task) and (args.status == "completed" or args.owner is not None):
            raise UserError(f"Task #{task.id} has attempts under way, and is completed by the one that is picked.")
        if mate and args.status not in (None, task.status):
            _expect_own(team, mate, task, args)
            if args.status == "cancelled":
                # Whether the work is still wanted is for the lead to say, who hears only of failures.
                args = args.model_copy(update={"status": "failed"})
            if args.status == "completed" and agent.mode != "plan":
                # Its lane may be missing from the list, and still have a branch with work on it.
                await team.workplaces.place(agent.owner, mate)
                task = board.get(task.id)
            if args.status == "completed" and await self._was_kept_from_work(team, task):
                said = f" {mate.name} said: “{args.note}”" if args.note else ""
                team.assignments.fail(mate, _DENIED + said)
                return ToolOutput(
                    f"{_DENIED} So task #{task.id} is marked failed. End your turn.", "failed", failed=True
                )
        lanes = await self._repository.ready_if_git() if task.lane and args.status == "completed" else None
        if not lanes or task.status == "completed" or lanes.find(task.lane) is None:
            return change_task(board, args, agent)
        if not task.belongs_to(Actor(agent.profile.name, agent.conversation)):
            owner = team.roster.find(task.owner)
            if agent.kind != "lead" or (owner and team.roster.is_busy(owner) and task.status == "in_progress"):
                raise UserError(f"Task #{task.id} is not yours to complete.")
        # The note first: after a crash in the landing, it is all that the tasks behind this one will get.
        change_task(board, args.model_copy(update={"status": None}), agent)
        if (task := board.get(task.id)).waits_for and agent.kind != "lead":
            raise UserError(f"Task #{task.id} is blocked, so it cannot land yet.")
        return await team.completion.complete(agent, task, call.show_output)

    async def _was_kept_from_work(self, team: Team, task: Task) -> bool:
        """Such a task must not pass for one that needed no change."""
        if not (work := team.reviews.work(task.id)).was_denied:
            return False
        if (lanes := await self._repository.ready_if_git()) and lanes.find(task.lane):
            return not (await lanes.diff(task.lane)).files
        return not work.has_edited

    async def _update_attempt(self, args: TaskChanges, call: Running, team: Team, mate: Teammate) -> ToolOutput:
        """The task is not this teammate's alone, so its status, note and message go to the attempt."""
        agent, assignments = call.agent, team.assignments
        texts = checked_texts(note=args.note, message=args.message)
        rest = args.model_copy(update={"status": None, "note": None, "message": None})
        output, why = change_task(self._board, rest, agent), args.note or "task_update"
        if attempt := assignments.attempt_of(mate):
            team.reviews.change(attempt.task, attempt.attempt, **texts)
        match args.status:
            case "completed":
                await team.workplaces.place(agent.owner, mate)
                if (task := assignments.task_of(mate)) is None:
                    raise UserError(f"Task #{args.task_id} is no longer yours.")
                return await team.completion.complete(agent, task, call.show_output)
            case "failed" | "cancelled":
                assignments.fail(mate, why)
            case "pending":
                assignments.release(mate, why)
            case _:
                return output
        return ToolOutput(f"Your attempt at task #{args.task_id} is over. End your turn.", args.status)


def _expect_own(team: Team, mate: Teammate, task: Task, args: TaskChanges) -> None:
    if not task.is_open:
        raise UserError(f"Task #{task.id} is {task.status}, and only the lead or the user can change that.")
    if args.status not in OPEN and team.assignments.task_of(mate) != task:
        verb = "complete" if args.status == "completed" else "end"
        raise UserError(f"Task #{task.id} is not yours to {verb}: you have not claimed it.")
