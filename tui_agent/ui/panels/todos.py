"""The shown agent's todo list: a side panel, and the line that it folds into."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from tui_agent.protocol.status import Todo, TodoStatus
from tui_agent.ui.panels.backdrop import Scrolling
from tui_agent.ui.panels.line import Line, Panel, one_line
from tui_agent.ui.state import ScreenState

PANEL_WIDTH = 34
_TEXT_WIDTH = PANEL_WIDTH - len("│ [x] ") - 2
_LOOKS: dict[TodoStatus, tuple[str, str, str]] = {
    "pending": ("[ ]", "$text-muted", ""),
    "in_progress": ("[>]", "bold $text-primary", "bold"),
    "completed": ("[x]", "$text-success", "$text-muted"),
}


class TodoPanel(Panel):
    DEFAULT_CSS = f"""
    TodoPanel {{
        width: {PANEL_WIDTH};
        height: 1fr;
        border-left: solid $border-blurred;
        padding-left: 1;
        VerticalScroll {{ scrollbar-size-vertical: 1; }}
    }}
    """

    def __init__(self) -> None:
        super().__init__()
        self._todos: tuple[Todo, ...] = ()
        self._list = Static(_listing(()))

    def compose(self) -> ComposeResult:
        yield Scrolling(self._list, can_focus=False)

    def show(self, state: ScreenState) -> None:
        if state.shown.todos != self._todos:
            self._todos = state.shown.todos
            self._list.update(_listing(self._todos))


class TodoSummary(Line):
    def show(self, state: ScreenState) -> None:
        todos = state.shown.todos
        current = next((todo for todo in todos if todo.status == "in_progress"), None)
        left = Content.assemble(_heading(todos), f" · {_label(current)}" if current else "")
        self.set_ends(left, Content.styled("ctrl+t", "$text-muted"))


def _heading(todos: tuple[Todo, ...]) -> Content:
    done = sum(todo.status == "completed" for todo in todos)
    return Content.assemble(("Todos", "bold"), (f" {done}/{len(todos)}" if todos else "", "$text-muted"))


def _label(todo: Todo) -> str:
    return one_line(todo.active_form if todo.status == "in_progress" and todo.active_form else todo.content)


def _listing(todos: tuple[Todo, ...]) -> Content:
    lines = [_heading(todos)]
    if not todos:
        lines.append(Content.styled("Ask for work of several steps, and the agent lists them here.", "$text-muted"))
    for todo in todos:
        mark, mark_style, style = _LOOKS[todo.status]
        for number, line in enumerate(Content(_label(todo)).wrap(_TEXT_WIDTH)):
            lines.append(Content.assemble(("   " if number else mark, mark_style), " ", (line.plain, style)))
    return Content("\n").join(lines)
