"""Chat Completions and Responses through OpenAI's SDK."""

from typing import Any

import openai

from tui_agent.config.connection import Connection
from tui_agent.models.chat_reply import ChatReply
from tui_agent.models.chat_request import chat_body
from tui_agent.models.client import LIMITS, Client, encoded
from tui_agent.models.provider import Request
from tui_agent.models.reply import ErrorAnswer, Reply
from tui_agent.models.responses_reply import ResponsesReply
from tui_agent.models.responses_request import responses_body


class OpenAIClient(Client):
    sdk_error = openai.APIError

    def __init__(self, connection: Connection, stall_seconds: float) -> None:
        super().__init__(connection, stall_seconds)
        self._is_chat = connection.provider == "openai"
        # The SDK fills these from the environment, and they are no business of another server.
        unsent = [] if connection.is_vendors else ["OpenAI-Organization", "OpenAI-Project"]
        self._unsent = dict.fromkeys(unsent if connection.secret else [*unsent, "Authorization"], openai.omit)
        self._sdk = openai.AsyncOpenAI(
            api_key=connection.secret or "unsent",
            base_url=connection.url,
            max_retries=0,
            timeout=self._timeout,
            http_client=openai.DefaultAsyncHttpxClient(limits=LIMITS),
        )

    def new_reply(self, request: Request) -> Reply:
        return (ChatReply if self._is_chat else ResponsesReply)(request, self._connection)

    async def close(self) -> None:
        await self._sdk.close()

    async def _open(self, request: Request) -> Any:
        path, body = ("/chat/completions", chat_body) if self._is_chat else ("/responses", responses_body)
        return await self._sdk.post(
            path,
            content=encoded(body(request, self._connection)),
            options={"headers": self._unsent, "security": {"bearer_auth": True}},
            cast_to=object,
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )

    def _answer_in(self, error: Exception) -> ErrorAnswer | None:
        if isinstance(error, openai.APIStatusError):
            return ErrorAnswer(error.body, error.status_code, error.response.headers)
        return ErrorAnswer(error.body) if isinstance(error, openai.APIError) and error.body else None
