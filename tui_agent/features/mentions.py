"""Attaches the files that a prompt names with `@`."""

import re
from contextlib import suppress

from tui_agent.agent.agent import Agent
from tui_agent.agent.feature import Feature
from tui_agent.agent.tool import Running, ToolError

MAX_ATTACHED = 5
_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]{1,1000})"|(\S{1,1000}))')


class Mentions(Feature):
    async def on_prompt(self, agent: Agent, text: str) -> None:
        reader = agent.tools.get("read_file")
        if reader is None:
            return
        names = dict.fromkeys(quoted or bare.rstrip(".,;:!?)") for quoted, bare in _MENTION.findall(text))
        attached = 0
        for name in names:
            with suppress(ToolError, OSError, ValueError):
                args = reader.arguments(path=name)
                if attached == MAX_ATTACHED or not agent.workspace.locate(name).is_file():
                    continue
                # Pasted and piped text has mentions too, so one that needs consent is left for the model to ask for.
                verdict = agent.services.gate.judge(
                    reader.name, reader.access(args, agent), agent.mode, agent.workspace
                )
                if verdict.action == "allow":
                    output = await reader.run(args, Running("", agent, lambda _: True, _ignore, _ignore))
                    agent.inbox.post(f"The user mentioned {name}. read_file gives:\n{output.text}")
                    attached += 1


def _ignore(*_: object) -> None: ...
