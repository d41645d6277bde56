"""The provider for the Messages API. Importing this module does not import the SDK."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING

from tui_agent.config.connection import Connection
from tui_agent.models.anthropic_reply import ReplyBuilder
from tui_agent.models.provider import Completion, Delta, Failure, ModelError, Request
from tui_agent.protocol.messages import Usage

if TYPE_CHECKING:
    from tui_agent.models.anthropic_client import AnthropicClient

STALL_SECONDS = 120.0

# No argument overrides these. The first would go to any server, and the second logs over the screen.
_SDK_VARIABLES = ("ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_LOG")


class AnthropicProvider:
    def __init__(self, connection: Connection, *, stall_seconds: float = STALL_SECONDS) -> None:
        self._connection = connection
        self._stall_seconds = stall_seconds
        self._loading: Future[AnthropicClient] | None = None
        for name in _SDK_VARIABLES:
            os.environ.pop(name, None)

    async def complete(
        self, request: Request, on_delta: Callable[[Delta], None], on_usage: Callable[[Usage], None] | None = None
    ) -> Completion:
        if not self._connection.is_set:
            raise ModelError(Failure.FATAL, "There is no API key. Enter one with /login, or set ANTHROPIC_API_KEY.")
        client = await self._client()
        reply = ReplyBuilder(request)
        try:
            return await client.complete(request, reply, on_delta)
        finally:
            if on_usage and (usage := reply.usage).total:
                on_usage(usage)

    async def warm_up(self) -> None:
        # The first call reports the failure.
        with suppress(ModelError):
            await self._client()

    async def close(self) -> None:
        loading, self._loading = self._loading, None
        # A client that is still loading has opened nothing.
        if loading and loading.done() and not loading.exception():
            await loading.result().close()

    async def _client(self) -> "AnthropicClient":
        if self._loading is None:
            self._loading = Future()
            # A running future cannot be cancelled, so one caller's Esc does not fail the others.
            self._loading.set_running_or_notify_cancel()
            # Not the loop's executor, for which quitting would wait.
            threading.Thread(target=self._load, args=(self._loading,), name="load-sdk", daemon=True).start()
        return await asyncio.wrap_future(self._loading)

    def _load(self, loading: "Future[AnthropicClient]") -> None:
        try:
            from tui_agent.models.anthropic_client import AnthropicClient

            loading.set_result(AnthropicClient(self._connection, self._stall_seconds))
        except Exception as error:
            fix = "Check the server's URL, and any proxy or certificate variables."
            loading.set_exception(ModelError(Failure.FATAL, f"The API client could not start: {error}. {fix}"))
