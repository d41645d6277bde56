"""A request in the Chat Completions format."""

from collections.abc import Iterator, Sequence
from typing import Any

from tui_agent.config.connection import Connection
from tui_agent.models.catalog import reasons_only_on_responses
from tui_agent.models.openai_shapes import data_url, function, owner, result_text, short_id
from tui_agent.models.provider import Request
from tui_agent.protocol.messages import Message, Opaque, ToolResult

_DEEPSEEK_EFFORTS = {"medium": "high", "xhigh": "max"}
_COMMON_EFFORTS = {"xhigh": "high", "max": "high"}


def chat_body(request: Request, connection: Connection) -> dict[str, Any]:
    is_deepseek = "deepseek" in f"{connection.url} {request.model}".lower()
    is_openais = connection.is_vendors or (request.model.startswith(("gpt", "o")) and request.info.thinking != "none")
    body: dict[str, Any] = {"model": request.model, "stream": True, "stream_options": {"include_usage": True}}
    # No limit is sent unasked, as vLLM and others count it against the window.
    if request.max_tokens:
        body["max_completion_tokens" if is_openais else "max_tokens"] = request.max_tokens
    if request.tools and reasons_only_on_responses(request.model):
        body["reasoning_effort"] = "none"
    elif request.effort:
        renamed = {} if is_openais else _DEEPSEEK_EFFORTS if is_deepseek else _COMMON_EFFORTS
        body["reasoning_effort"] = renamed.get(request.effort, request.effort)
    if request.tools:
        specs = ({"name": t.name, "description": t.description, "parameters": t.schema} for t in request.tools)
        body["tools"] = [{"type": "function", "function": spec} for spec in specs]
        if not request.may_call_tools:
            body["tool_choice"] = "none"
    messages = [{"role": "system", "content": request.system}] if request.system.strip() else []
    body["messages"] = [*messages, *_messages(request.messages, owner(connection), is_deepseek)]
    return body


def _messages(history: Sequence[Message], ours: str, is_deepseek: bool) -> list[dict[str, Any]]:
    messages = [
        entry for each in history for entry in ([_assistant(each, ours)] if each.role == "assistant" else _user(each))
    ]
    # Such servers want the field on every turn with calls, also where a switch or a compaction has left no reasoning.
    if is_deepseek or any("reasoning_content" in entry for entry in messages):
        return [{"reasoning_content": ""} | entry if "tool_calls" in entry else entry for entry in messages]
    return messages


def _assistant(message: Message, ours: str) -> dict[str, Any]:
    entry: dict[str, Any] = {"role": "assistant", "content": message.text or None}
    if calls := message.calls:
        entry["tool_calls"] = [{"id": short_id(c.id), "type": "function", "function": function(c)} for c in calls]
    for part in message.parts:
        if isinstance(part, Opaque) and part.provider == ours:
            if details := part.payload["details"]:
                entry["reasoning_details"] = details
            elif calls and part.payload["field"]:
                entry[part.payload["field"]] = part.payload["thinking"]
    return entry


def _user(message: Message) -> Iterator[dict[str, Any]]:
    for part in message.parts:
        if isinstance(part, ToolResult):
            yield {"role": "tool", "tool_call_id": short_id(part.call_id), "content": result_text(part)}
    # A tool's message takes only text, so its images follow in the user's.
    content: list[dict[str, Any]] = []
    for image in message.images:
        content.append({"type": "text", "text": f"The image {image.name}:"})
        content.append({"type": "image_url", "image_url": {"url": data_url(image)}})
    if text := message.text:
        yield {"role": "user", "content": [*content, {"type": "text", "text": text}] if content else text}
    elif content:
        yield {"role": "user", "content": content}
