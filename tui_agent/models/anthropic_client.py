"""The Messages API through Anthropic's SDK."""

from typing import Any

import anthropic

from tui_agent.config.connection import Connection
from tui_agent.models.anthropic_reply import AnthropicReply
from tui_agent.models.anthropic_request import messages_body
from tui_agent.models.client import LIMITS, Client, encoded
from tui_agent.models.provider import Request
from tui_agent.models.reply import ErrorAnswer, Reply


class AnthropicClient(Client):
    sdk_error = anthropic.APIError

    def __init__(self, connection: Connection, stall_seconds: float) -> None:
        super().__init__(connection, stall_seconds)
        self._sdk = anthropic.AsyncAnthropic(
            # Any explicit key, an empty one too, stops the SDK from looking for credentials on the machine.
            api_key=connection.secret or "",
            default_headers=None if connection.secret else {"Authorization": anthropic.omit},  # type: ignore[dict-item]
            base_url=connection.url,
            max_retries=0,
            timeout=self._timeout,
            open_telemetry=False,
            http_client=anthropic.DefaultAsyncHttpxClient(limits=LIMITS),
        )

    def new_reply(self, request: Request) -> Reply:
        return AnthropicReply(request)

    async def close(self) -> None:
        await self._sdk.close()

    async def _open(self, request: Request) -> Any:
        content, stream_cls = encoded(messages_body(request)), anthropic.AsyncStream[object]
        return await self._sdk.post("/v1/messages", content=content, cast_to=object, stream=True, stream_cls=stream_cls)

    def _answer_in(self, error: Exception) -> ErrorAnswer | None:
        if isinstance(error, anthropic.APIStatusError):
            return ErrorAnswer(error.body, error.status_code, error.response.headers)
        return None
