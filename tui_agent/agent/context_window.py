"""How many tokens a model takes: by the table, by the user's word, or by what its server says or shows."""

from tui_agent.agent.agent import Agent
from tui_agent.config.address import is_local
from tui_agent.models.model import Model
from tui_agent.models.provider import Request
from tui_agent.protocol.messages import CHARS_PER_TOKEN, Message, Text, ToolResult, Usage, computed_once
from tui_agent.store.database import Store

_STEPS = [["CREATE TABLE windows (server TEXT, model TEXT, tokens INTEGER NOT NULL, PRIMARY KEY (server, model))"]]
_SMALLEST_WINDOW = 1024
_CLEAR_GROWTH = 300
_LAST, _WARNED = "truncation.last", "truncation.warned"


class ContextWindows:
    def __init__(self, store: Store) -> None:
        store.migrate("windows", _STEPS)
        self._store = store
        self._learnt_now: set[tuple[str, str]] = set()

    def of(self, model: Model) -> int:
        """The user's figure beats one from an earlier run, as the server may have been given more room since."""
        key = (model.connection.url, model.id)
        stated: int | None = self._store.value("SELECT tokens FROM windows WHERE server = ? AND model = ?", *key)
        if model.window:
            return min(model.window, stated) if stated and key in self._learnt_now else model.window
        return stated or model.info.window

    def learn(self, model: Model, tokens: int) -> None:
        key = (model.connection.url, model.id)
        self._learnt_now.add(key)
        self._store.execute("INSERT OR REPLACE INTO windows VALUES (?, ?, ?)", *key, tokens)


def warn_of_truncation(agent: Agent, model: Model, request: Request, usage: Usage) -> None:
    """A local server may drop what does not fit: Ollama does, and only its usage shows it. Said once for a model."""
    read = usage.total - usage.output
    if read < _SMALLEST_WINDOW or not is_local(model.connection.url) or agent.state.get(_WARNED) == agent.model:
        return
    sent = _estimate(request)
    last_model, last_sent, last_read = agent.state.get(_LAST, ("", 0, 0))
    agent.state.set(_LAST, (agent.model, sent, read))
    # The estimate is rough, so a small shortfall counts only with a second sign.
    stopped_growing = last_model == agent.model and sent >= last_sent + _CLEAR_GROWTH and read <= last_read
    is_at_usual_window = (1 << (read - 1).bit_length()) - read <= 8
    if read < sent * 0.6 or (read < sent and (stopped_growing or is_at_usual_window)):
        agent.state.set(_WARNED, agent.model)
        agent.transcript.notice(
            f"The server read only {read:,} of about {sent:,} tokens, so its window seems too small and the rest "
            "was dropped. Give it more (for Ollama, set OLLAMA_CONTEXT_LENGTH) and pass that figure as "
            "--context-window, or shorten the prompt with --tools.",
            "warning",
        )


def _estimate(request: Request) -> int:
    """On the low side: thinking and images are left out, and so is indentation, which takes few tokens."""
    chars = _chars(request.system) + sum(tool.chars for tool in request.tools) + sum(map(_chars_in, request.messages))
    return chars // CHARS_PER_TOKEN


@computed_once
def _chars_in(message: Message) -> int:
    texts = [part.text for part in message.parts if isinstance(part, Text | ToolResult)]
    texts += (str(value) for call in message.calls for value in call.input.values())
    return sum(map(_chars, texts))


def _chars(text: str) -> int:
    return len(text) - 4 * text.count("    ")
