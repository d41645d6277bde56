"""What a busy agent does now, and the messages that wait for it."""

import math
import time

from textual.content import Content

from tui_agent.ui.panels.line import Panel, one_line
from tui_agent.ui.state import AgentState, ScreenState

MAX_QUEUED_LINES = 3
_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_TICK_SECONDS = 0.125


class Activity(Panel):
    """It keeps its line while idle, so that the start and the end of a turn move nothing."""

    DEFAULT_CSS = "Activity { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(self) -> None:
        super().__init__()
        self._agent = AgentState()
        self._drawn: object = None

    def show(self, state: ScreenState) -> None:
        self._agent = agent = state.shown
        if (drawn := (agent.status, agent.busy_since)) == self._drawn:
            return
        self._drawn = drawn
        tick = _TICK_SECONDS if agent.status and agent.status.state == "busy" else None
        if tick != self.auto_refresh:
            self.auto_refresh = tick
        self.styles.height = len(self._lines())
        self.refresh()

    def render(self) -> Content:
        return Content("\n").join(self._lines())

    def _lines(self) -> list[Content]:
        status, since = self._agent.status, self._agent.busy_since
        if status is None:
            return [Content()]
        if since is None:
            doing = Content()
        elif status.state == "asks":
            doing = Content.styled("? Waiting for your answer", "$text-warning")
        else:
            doing = _progress(one_line(status.activity) or "Working", time.monotonic() - since, status.retry_at)
        queued = [f"↳ queued: {one_line(text)}" for text in status.queued[:MAX_QUEUED_LINES]]
        if (more := len(status.queued) - MAX_QUEUED_LINES) > 0:
            queued.append(f"↳ and {more} more")
        return [doing, *(Content.styled(line, "$text-muted") for line in queued)]


def _progress(activity: str, elapsed: float, retry_at: float | None) -> Content:
    frame = _FRAMES[int(elapsed / _TICK_SECONDS) % len(_FRAMES)]
    if retry_at is not None:
        wait = _duration(max(0, math.ceil(retry_at - time.time())))
        return Content.styled(f"{frame} {activity} · retry in {wait}", "$text-warning")
    return Content.assemble((f"{frame} {activity}", "$text-primary"), (f" · {_duration(int(elapsed))}", "$text-muted"))


def _duration(seconds: int) -> str:
    minutes, seconds = divmod(seconds, 60)
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
