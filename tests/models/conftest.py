import pytest

from tests.support.scripted_server import ScriptedServer
from tui_agent.config.connection import Connection
from tui_agent.models.anthropic import AnthropicProvider
from tui_agent.models.catalog import DEFAULT_MODEL
from tui_agent.models.provider import Request
from tui_agent.protocol.messages import Message, Text, ToolSpec


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ScriptedServer() as server:
        yield server
    assert server.violations == []


@pytest.fixture
async def connect(api):
    providers = []

    def make(key=api.key, url=api.url, **arguments):
        providers.append(AnthropicProvider(Connection(key, base_url=url), **arguments))
        return providers[-1]

    yield make
    for provider in providers:
        await provider.close()


@pytest.fixture
def ask(api, connect):
    """Script the given replies, and make one call."""
    usual = connect()

    async def complete(*replies, provider=usual, on_delta=lambda delta: None, **fields):
        api.script(*replies)
        request = {
            "model": DEFAULT_MODEL,
            "system": "Be brief.",
            "tools": [ToolSpec("look", "Look around", {"type": "object"})],
            "messages": [Message("user", (Text("hello"),))],
        }
        return await provider.complete(Request(**request | fields), on_delta)

    return complete
