"""How full the window is, and how its room is shared out. No tokenizer is at hand, so sizes are estimates."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tui_agent.agent.agent import Agent
from tui_agent.agent.prompt import build_prompt
from tui_agent.protocol.messages import (
    CHARS_PER_TOKEN,
    Image,
    Message,
    Opaque,
    Part,
    Text,
    ToolCall,
    ToolResult,
    ToolSpec,
    computed_once,
)
from tui_agent.store.history import Prompt

FULL_AT = 0.8
"""The rest of the window is for the reply."""
_PART_TOKENS = 12
_PIXELS_PER_TOKEN = 750
_DENSITY = "compaction.density"
_MAX_DENSITY = 2.5


def text_size(text: str) -> int:
    return len(text if text.isascii() else text.encode(errors="replace")) // CHARS_PER_TOKEN


def part_size(part: Part) -> int:
    match part:
        case Text():
            return _PART_TOKENS + text_size(part.text)
        case ToolResult():
            return _PART_TOKENS + text_size(part.text) + sum(map(part_size, part.images))
        case Image():
            return _PART_TOKENS + part.width * part.height // _PIXELS_PER_TOKEN
        case ToolCall():
            return 2 * _PART_TOKENS + text_size(json.dumps(part.input, ensure_ascii=False))
        case Opaque():
            return text_size(json.dumps(part.payload, ensure_ascii=False))


def size(messages: Iterable[Message]) -> int:
    return sum(map(_message_size, messages))


@computed_once
def _message_size(message: Message) -> int:
    return sum(map(part_size, message.parts))


def tools_size(tools: Sequence[ToolSpec]) -> int:
    return len(tools) * _PART_TOKENS + sum(tool.chars for tool in tools) // CHARS_PER_TOKEN


def prompt_size(prompt: Prompt) -> int:
    return text_size(prompt.system) + tools_size(prompt.tools)


def prompt_of(agent: Agent) -> Prompt:
    """Unlike `current_prompt`, it starts no epoch, so looking does not freeze the prompt."""
    return agent.history.prompt or build_prompt(agent)


def last_reply(messages: Sequence[Message]) -> int | None:
    """The model has not seen what comes after this index."""
    return next((i for i in reversed(range(len(messages))) if messages[i].role == "assistant"), None)


def density(agent: Agent) -> float:
    """Real tokens for each estimated one."""
    return float(agent.state.get(_DENSITY, 1.0))


def measure(agent: Agent) -> int:
    """The real tokens of the next request. Corrects `density` by the server's last count."""
    messages, counted = agent.history.messages, agent.state.get("context_tokens", 0)
    reply = last_reply(messages)
    end = 0 if reply is None else reply + 1
    seen = prompt_size(prompt_of(agent)) + size(messages[:end])
    if counted and end:
        agent.state.set(_DENSITY, round(min(max(counted / seen, 1.0), _MAX_DENSITY), 1))
    # Some servers report no usage, or leave out what they had cached.
    known = counted if counted > seen / 2 else seen * density(agent)
    added = size(messages[end:]) + sum(text_size(item.text) for item in agent.inbox.items())
    return round(known + added * density(agent))


@dataclass(frozen=True, slots=True)
class Budget:
    """In estimated tokens."""

    window: int
    fixed: int
    """What no compaction can shorten."""

    @property
    def room(self) -> int:
        """What the messages may take before the window counts as full."""
        return max(int(self.window * FULL_AT) - self.fixed, self.window // 10)

    @property
    def summary(self) -> int:
        return min(self.room // 8, 4_000)

    @property
    def older_prompts(self) -> int:
        return min(self.room // 8, 20_000)

    @property
    def newest_rounds(self) -> int:
        return min(self.room // 5, 40_000)

    @property
    def one_result(self) -> int:
        return self.room // 3

    @property
    def one_reply(self) -> int:
        """For all the results of one reply."""
        return self.room * 2 // 5
