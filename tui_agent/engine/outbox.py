"""Batches events on their way to a front end."""

import asyncio
from collections.abc import Callable, Sequence

from tui_agent.protocol.events import BlockGrew, Event

STREAM_FRAME_SECONDS = 0.05


class Outbox:
    """Streamed text leaves once a frame; everything else leaves as soon as the loop is free."""

    def __init__(self, deliver: Callable[[Sequence[Event]], None]) -> None:
        self._deliver = deliver
        self._loop = asyncio.get_running_loop()
        self._events: list[Event] = []
        self._flush: asyncio.Handle | None = None

    def emit(self, event: Event) -> None:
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

    def flush(self) -> None:
        events, self._events, self._flush = self._events, [], None
        if events:
            self._deliver(events)
