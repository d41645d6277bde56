"""What the end of a lane means for the tasks that are bound to it."""

from tui_agent.features.lanes.keeper import ACTOR
from tui_agent.landing.outcomes import Landed
from tui_agent.landing.records import Lane
from tui_agent.store.board import Board
from tui_agent.store.task import numbered


def default_message(board: Board, lane: Lane, title: str) -> str:
    """The subject of the lane's task, or else its conversation's title, or else its name."""
    subjects = (task.subject for task in board.in_lane(lane.name) if task.is_open)
    text = next(subjects, "") or ("" if title.startswith(("/", "!")) else title) or lane.name.replace("-", " ")
    return text[:1].upper() + text[1:]


def complete_tasks(board: Board, landed: Landed) -> str:
    """Says which, if any."""
    ids = [task.id for task in board.in_lane(landed.lane) if task.is_open]
    for id in ids:
        note = f"Landed on {landed.base} as {landed.commit[:10]}{'' if landed.check else ', unchecked'}."
        board.update(id, ACTOR, f"its lane {landed.lane} landed", status="completed", note=note)
    return f" Completed task {numbered(ids)}." if ids else ""


def unbind_tasks(board: Board, name: str, reason: str) -> None:
    for task in board.in_lane(name):
        board.unbind_lane(task.id, ACTOR, reason)
