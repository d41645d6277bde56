"""One streamed call through an SDK. Slow to import: `SdkProvider` loads it on a thread."""

import asyncio
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import httpx2

from tui_agent.config.connection import Connection
from tui_agent.models.failures import answered, not_the_api, unanswered
from tui_agent.models.provider import Completion, Delta, Request
from tui_agent.models.reply import ErrorAnswer, Reply

# By default a connection is dropped after five idle seconds, which is less than many tools take.
LIMITS = httpx2.Limits(keepalive_expiry=60)
_CONNECT_SECONDS = 10
_UNPACED_SECONDS = 0.5
_SHORTEST_WAIT, _LONGEST_WAIT = 0.002, 0.02
_GATHER_SECONDS = 0.06
_WIRE_ERRORS = (ErrorAnswer, httpx2.HTTPError, OSError, json.JSONDecodeError, UnicodeDecodeError)


def encoded(body: dict[str, Any]) -> bytes:
    # "replace" cleans out lone surrogates, which the APIs refuse.
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


class ReadingPace:
    """A read costs far more than the few letters that it brings, so a trickle is left to gather in the socket.

    A short reply is never held up, nor are events that have already come, nor those too far apart to gather.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._paced_from = math.inf
        self._ready_at = math.inf
        self._suspended = True

    async def after_event(self) -> None:
        now = self._loop.time()
        self._paced_from = min(self._paced_from, now + _UNPACED_SECONDS)
        # Time alone would take a busy machine for an empty socket.
        if self._suspended and _SHORTEST_WAIT <= now - self._ready_at <= _LONGEST_WAIT and now >= self._paced_from:
            self._ready_at = math.inf  # the next read brings what has gathered
            await asyncio.sleep(_GATHER_SECONDS)
            return
        self._ready_at = now
        if self._suspended:
            self._suspended = False
            self._loop.call_soon(self._note_suspended)

    def _note_suspended(self) -> None:
        self._suspended = True


class Client(ABC):
    sdk_error: ClassVar[type[Exception]]

    def __init__(self, connection: Connection, stall_seconds: float) -> None:
        self._connection = connection
        self._timeout = httpx2.Timeout(stall_seconds, connect=_CONNECT_SECONDS)

    @abstractmethod
    def new_reply(self, request: Request) -> Reply: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def _open(self, request: Request) -> Any:
        """The SDK's stream of raw events. Its typed methods would walk the whole history, and model every event."""

    @abstractmethod
    def _answer_in(self, error: Exception) -> ErrorAnswer | None:
        """What the server said, if the SDK's error comes from an answer."""

    async def complete(self, request: Request, reply: Reply, on_delta: Callable[[Delta], None]) -> Completion:
        pace = ReadingPace()
        try:
            stream = await self._open(request)
            async with stream, asyncio.timeout(None) as deadline:
                async for event in stream:
                    for delta in reply.add(event):
                        on_delta(delta)
                    # Reading on to the body's end frees the connection for reuse, but is not worth a long wait.
                    if reply.finished and deadline.when() is None:
                        deadline.reschedule(asyncio.get_running_loop().time() + reply.linger_seconds)
                    if not reply.finished:
                        await pace.after_event()
            for delta in reply.end():
                on_delta(delta)
            if not reply.finished and "event-stream" not in stream.response.headers.get("content-type", ""):
                raise not_the_api(self._connection)
        except (self.sdk_error, *_WIRE_ERRORS) as error:
            if not reply.finished:
                answer = error if isinstance(error, ErrorAnswer) else self._answer_in(error)
                connection = self._connection
                raise (answered(answer, connection, request) if answer else unanswered(error, connection)) from error
        return reply.completion()
