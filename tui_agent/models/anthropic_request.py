"""A request in the Messages API's format."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from tui_agent.models.call_ids import sent_ids
from tui_agent.models.encoding import Settled
from tui_agent.models.needs import needs_of
from tui_agent.models.provider import Request
from tui_agent.protocol.messages import (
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
from tui_agent.protocol.servers import OTHER, Quirk

PROVIDER = "anthropic"

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_THINKING_BUDGETS = {"low": 2_048, "medium": 8_192, "high": 16_384, "xhigh": 24_576, "max": 32_000}
_LEAST_BUDGET = 1_024
_SEARCH_TOOL = {"type": "web_search_20250305", "name": "web_search", "max_uses": 3}

_LONG_ARGUMENTS = frozenset({"content", "new_text", "command", "prompt"})


def messages_body(request: Request) -> dict[str, Any]:
    most = request.info.max_output
    max_tokens = min(request.max_tokens or most, most)
    body = {"model": request.model, "max_tokens": max_tokens, "stream": True, **_thinking(request, max_tokens)}
    if request.tools:
        body["tools"] = list(map(_settled_tool, request.tools))
        if not request.may_call_tools:
            body["tool_choice"] = {"type": "none"}
    if request.searches:
        body["tools"] = [dict(_SEARCH_TOOL)]
    if request.system.strip():
        body["system"] = [{"type": "text", "text": request.system, **CACHE_MARK}]
    body["messages"] = _messages(request)
    return body


@computed_once
def _settled_tool(tool: ToolSpec) -> dict[str, Any]:
    return Settled(_tool(tool))


def _tool(tool: ToolSpec) -> dict[str, Any]:
    stored = {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
    if not tool.is_fitted:
        return stored
    # Unless it is eager, the server holds a long argument back until it is whole, and is silent meanwhile.
    names = None if tool.name.startswith("mcp__") else tool.schema.get("properties")
    is_eager = names is None or not _LONG_ARGUMENTS.isdisjoint(names)
    return stored | {"input_schema": tool.sent_schema} | ({"eager_input_streaming": True} if is_eager else {})


def _thinking(request: Request, max_tokens: int) -> dict[str, Any]:
    style = request.info.thinking
    if style == "budget":
        budget = min(_THINKING_BUDGETS[request.effort or "medium"], max_tokens // 2)
        return {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget >= _LEAST_BUDGET else {}
    effort = request.effort and needs_of(request.model, OTHER).effort(request.effort)
    fields: dict[str, Any] = {"output_config": {"effort": effort}} if effort else {}
    if style == "adaptive":
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
    return fields


def _messages(request: Request) -> list[dict[str, Any]]:
    # Stored ids are legal in this format. A server that gave others may well refuse them, unless its model needs them.
    quirks = needs_of(request.model, OTHER).quirks
    if Quirk.INDEXED_IDS in quirks:
        ids = sent_ids(request, quirks)
        entries = [_entry(message, ids) for message in request.messages]
    else:
        entries = list(map(_settled_entry, request.messages))
    messages = [entry for entry in entries if entry["content"]]
    # The last mark writes the cache. The one before it sits where the previous request wrote, which a long round
    # could otherwise push beyond the 20 blocks that the server looks back.
    for index in islice((i for i in reversed(range(len(messages))) if messages[i]["role"] == "user"), 2):
        *earlier, last = messages[index]["content"]
        messages[index] = {"role": "user", "content": [*earlier, last | CACHE_MARK]}
    return messages


@computed_once
def _settled_entry(message: Message) -> dict[str, Any]:
    return Settled(_entry(message, {}))


def _entry(message: Message, ids: Mapping[str, str]) -> dict[str, Any]:
    return {"role": message.role, "content": [block for part in message.parts if (block := _block(part, ids))]}


def _block(part: Part, ids: Mapping[str, str]) -> dict[str, Any] | None:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case Image():
            return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.data}}
        case ToolCall():
            return {"type": "tool_use", "id": ids.get(part.id, part.id), "name": part.name, "input": part.input}
        case ToolResult():
            inner: list[Part] = [Text(part.text), *part.images]
            content = [_block(each, ids) for each in inner] if part.images else part.text
            result = {"type": "tool_result", "tool_use_id": ids.get(part.call_id, part.call_id), "content": content}
            return {**result, "is_error": True} if part.is_error else result
        case Opaque():
            return part.payload if part.provider == PROVIDER else None
