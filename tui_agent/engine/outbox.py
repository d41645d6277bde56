"""Batches events on their way to a front end."""

import asyncio
from collections.abc import Callable, Sequence

from tui_agent.protocol.events import BlockGrew, Event, Opened, PanelChanged

STREAM_FRAME_SECONDS = 0.05
PANEL_FRAME_SECONDS = 0.25
PANEL_BURST = 8


class Outbox:
    """Streamed text leaves once a frame; everything else leaves as soon as the loop is free.

    Side panels are the dearest thing to paint, and a large team changes them without pause. So after a burst of
    changes, only the newest state of each leaves, all together, once a panel frame.
    """

    def __init__(self, deliver: Callable[[Sequence[Event]], None]) -> None:
        self._deliver = deliver
        self._loop = asyncio.get_running_loop()
        self._events: list[Event] = []
        self._flush: asyncio.Handle | None = None
        self._held_panels: dict[str, PanelChanged] = {}
        self._panels_due = float("-inf")

    def emit(self, event: Event) -> None:
        if isinstance(event, PanelChanged):
            self._pace(event)
            return
        if isinstance(event, Opened):
            # The user has switched, and waits to see it.
            self._release_panels()
            self._panels_due = float("-inf")
        self._add(event)

    def flush(self) -> None:
        events, self._events, self._flush = self._events, [], None
        if events:
            self._deliver(events)

    def _add(self, event: Event) -> None:
        last = self._events[-1] if self._events else None
        if isinstance(event, BlockGrew) and isinstance(last, BlockGrew) and last.block == event.block:
            self._events[-1] = BlockGrew(event.agent, event.block, last.text + event.text)
            return
        self._events.append(event)
        if isinstance(event, BlockGrew):
            self._flush = self._flush or self._loop.call_later(STREAM_FRAME_SECONDS, self.flush)
        elif self._flush is None or isinstance(self._flush, asyncio.TimerHandle):
            if self._flush:
                self._flush.cancel()
            self._flush = self._loop.call_soon(self.flush)

    def _pace(self, event: PanelChanged) -> None:
        if not self._held_panels:
            now = self._loop.time()
            self._panels_due = max(
                self._panels_due + PANEL_FRAME_SECONDS, now - (PANEL_BURST - 1) * PANEL_FRAME_SECONDS
            )
            if self._panels_due <= now:
                self._add(event)
                return
            self._loop.call_at(self._panels_due, self._release_panels)
        self._held_panels[event.panel.title] = event

    def _release_panels(self) -> None:
        held, self._held_panels = self._held_panels, {}
        for event in held.values():
            self._add(event)
