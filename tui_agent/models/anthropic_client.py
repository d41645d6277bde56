"""One streamed call through the SDK. Slow to import: `AnthropicProvider` loads it on a thread."""

import asyncio
import json
from collections.abc import Callable

import anthropic
import httpx2

from tui_agent.config.connection import Connection
from tui_agent.models.anthropic_failures import classify, not_the_api
from tui_agent.models.anthropic_reply import ReplyBuilder
from tui_agent.models.anthropic_request import encode_request
from tui_agent.models.provider import Completion, Delta, Request

_CONNECT_SECONDS = 10
_KEEP_ALIVE_SECONDS = 60
_LINGER_SECONDS = 1
_WIRE_ERRORS = (anthropic.APIError, httpx2.HTTPError, OSError, json.JSONDecodeError, UnicodeDecodeError)


class AnthropicClient:
    def __init__(self, connection: Connection, stall_seconds: float) -> None:
        self._connection = connection
        self._sdk = anthropic.AsyncAnthropic(
            # Any explicit key, an empty one too, stops the SDK from looking for credentials on the machine.
            api_key=connection.secret or "",
            default_headers=None if connection.secret else {"Authorization": anthropic.omit},  # type: ignore[dict-item]
            base_url=connection.url,
            max_retries=0,
            timeout=httpx2.Timeout(stall_seconds, connect=_CONNECT_SECONDS),
            open_telemetry=False,
            # By default a connection is dropped after five idle seconds, which is less than many tools take.
            http_client=anthropic.DefaultAsyncHttpxClient(limits=httpx2.Limits(keepalive_expiry=_KEEP_ALIVE_SECONDS)),
        )

    async def complete(self, request: Request, reply: ReplyBuilder, on_delta: Callable[[Delta], None]) -> Completion:
        try:
            # `messages.create` would walk the whole history in Python, and build a model object for every event.
            stream = await self._sdk.post(
                "/v1/messages",
                content=encode_request(request),
                cast_to=object,
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
            async with stream, asyncio.timeout(None) as deadline:
                async for event in stream:
                    if delta := reply.add(event):
                        on_delta(delta)
                    # Reading on to the body's end frees the connection for reuse, but is not worth a long wait.
                    if reply.finished and deadline.when() is None:
                        deadline.reschedule(asyncio.get_running_loop().time() + _LINGER_SECONDS)
            if not reply.finished and "event-stream" not in stream.response.headers.get("content-type", ""):
                raise not_the_api(self._connection)
        except _WIRE_ERRORS as error:
            if not reply.finished:
                raise classify(error, self._connection, request.model) from error
        return reply.completion()

    async def close(self) -> None:
        await self._sdk.close()
