"""The top line: where the shown agent works, and on what."""

from textual.content import Content

from tui_agent.ui.panels.line import Line, one_line
from tui_agent.ui.state import ScreenState


class TitleLine(Line):
    DEFAULT_CSS = "TitleLine { background: $surface; }"

    def show(self, state: ScreenState) -> None:
        lane, title = "tui-agent", ""
        if status := state.shown_status:
            lane, title = status.name if state.children and state.shown.status else status.lane, status.title
        left = Content.assemble((one_line(lane), "bold $text-primary"), f" · {one_line(title)}" if title else "")
        self.set_ends(left, Content.styled("read-only · Esc goes back" if state.children else "", "$text-warning"))
