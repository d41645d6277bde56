"""The file behind `transcript_path`: an agent's history as JSON lines, shaped like Claude Code's."""

import json
import threading
from pathlib import Path
from typing import Any

from tui_agent.agent.agent import Agent
from tui_agent.permissions.names import claude_name
from tui_agent.protocol.messages import Message, Text, ToolCall, ToolResult


class TranscriptFile:
    def __init__(self, agent: Agent) -> None:
        self.path: Path = agent.workspace.output_dir / f"transcript-{agent.id}.jsonl"
        self._conversation = agent.conversation
        self._lock = threading.Lock()
        self._epoch: list[Message] | None = None
        self._written = 0

    def catch_up(self, messages: list[Message]) -> None:
        """Adds what is new. Each epoch has its own list, and starts the file again. Raises `OSError`."""
        with self._lock:
            start = self._written if messages is self._epoch and self.path.exists() else 0
            fresh, self._epoch = messages[start:], None
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self.path.open("a" if start else "w", encoding="utf-8") as file:
                file.writelines(self._line(message) for message in fresh)
            self._epoch, self._written = messages, start + len(fresh)

    def _line(self, message: Message) -> str:
        content: list[dict[str, Any]] = []
        for part in message.parts:
            match part:
                case Text(text):
                    content.append({"type": "text", "text": text})
                case ToolCall(id, name, input):
                    content.append({"type": "tool_use", "id": id, "name": claude_name(name), "input": input})
                case ToolResult(id, text, is_error):
                    content.append({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error})
        body = {"role": message.role, "content": content}
        return json.dumps({"type": message.role, "sessionId": self._conversation, "message": body}) + "\n"
