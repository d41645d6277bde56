"""What OpenAI's two formats have in common."""

import hashlib
import json
from typing import Any

from tui_agent.config.connection import Connection
from tui_agent.protocol.messages import Image, ToolCall, ToolResult, Usage

_LONGEST_ID = 40


def owner(connection: Connection) -> str:
    """Marks reasoning as one server's: many share a format, and none can read another's."""
    return f"{connection.provider} {connection.url}"


def short_id(call_id: str) -> str:
    return call_id if len(call_id) <= _LONGEST_ID else hashlib.sha256(call_id.encode()).hexdigest()[:_LONGEST_ID]


def function(call: ToolCall) -> dict[str, str]:
    return {"name": call.name, "arguments": json.dumps(call.input, ensure_ascii=False)}


def result_text(result: ToolResult) -> str:
    """Neither format has a flag for an error."""
    return f"Error: {result.text}" if result.is_error else result.text


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def read_usage(usage: dict[str, Any], prompt_key: str, output_key: str) -> Usage:
    """Their count of the prompt includes the cached tokens, and ours does not."""
    details = usage.get(f"{prompt_key}_details") or {}
    read = int(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0)
    written = int(details.get("cache_write_tokens") or 0)
    fresh = max(int(usage.get(prompt_key) or 0) - read - written, 0)
    return Usage(fresh, int(usage.get(output_key) or 0), read, written)
