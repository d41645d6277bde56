"""The board as a side panel and as a menu."""

from collections.abc import Mapping

from tui_agent.features.board.wording import facts, spoken, tally
from tui_agent.protocol.menus import Menu, MenuItem, RowAction
from tui_agent.protocol.panels import PanelRow, SidePanel, Tone
from tui_agent.store.board import Board
from tui_agent.store.task import Task

MENU = "tasks"
PANEL_ROWS = 8
_ADD = (RowAction("n", "new", "/tasks add"),)


def panel(board: Board) -> SidePanel:
    counts, stuck = board.counts(), board.stuck()
    rows = [
        PanelRow(
            str(task.id),
            f"#{task.id} {task.subject}",
            *_state(task, stuck),
            command=f"/tasks show {task.id}",
            actions=_actions(task),
        )
        for task in board.open_first(PANEL_ROWS)
    ]
    total = sum(counts.values())
    if total > len(rows):
        rows.append(PanelRow("more", f"{total - len(rows):,} more in /tasks", tone="muted", command="/tasks"))
    troubles = {"failed": counts["failed"], "stuck": len(stuck)}
    summary = [f"tasks {counts['completed']:,}/{total - counts['cancelled']:,}"] if total > counts["cancelled"] else []
    summary += [f"{count:,} {name}" for name, count in troubles.items() if count]
    return SidePanel("Tasks", "right", 10, tuple(rows), "Add one with /tasks.", ", ".join(summary), actions=_ADD)


def menu(board: Board) -> Menu:
    stuck = board.stuck()
    items = tuple(
        MenuItem(
            f"#{task.id} {task.subject}",
            " · ".join([spoken(task.status), *facts(task, stuck)]),
            f"/tasks show {task.id}",
            actions=_actions(task),
            id=str(task.id),
        )
        for task in board.open_first()
    )
    hint = tally(board.counts()) or "No tasks yet. Add one, or ask the agent to plan the work as tasks."
    return Menu("Tasks", items, hint + (f"; {len(stuck):,} stuck" if stuck else ""), MENU, _ADD)


def _state(task: Task, stuck: Mapping[int, int]) -> tuple[str, Tone]:
    if task.id in stuck:
        return f"stuck #{stuck[task.id]}", "warning"
    match task.status:
        case "in_progress":
            return task.owner, "active"
        case "pending" if task.waits_for:
            return f"waits #{task.waits_for[0]}" + ("+" if len(task.waits_for) > 1 else ""), "muted"
        case "pending":
            return f"for {task.owner}" if task.owner else "ready", "plain"
        case "completed":
            return "done", "good"
        case "failed":
            return "failed", "bad"
        case "cancelled":
            return "cancelled", "muted"


def _actions(task: Task) -> tuple[RowAction, ...]:
    actions = [RowAction("e", "edit", f"/tasks edit {task.id}")]
    if task.is_open:
        actions.append(RowAction("a", "assign", f"/tasks assign {task.id}"))
        actions.append(RowAction("d", "done", f"/tasks done {task.id}"))
    if task.is_open or task.status == "failed":
        actions.append(RowAction("c", "cancel", f"/tasks cancel {task.id}"))
    if task.owner or not task.is_open:
        actions.append(RowAction("r", "release" if task.is_open else "reopen", f"/tasks release {task.id}"))
    if task.lane:
        actions.append(RowAction("l", "lane", f"/lane {task.lane}"))
    return tuple(actions)
