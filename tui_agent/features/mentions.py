"""Attaches the files that a prompt names with `@`."""

import os
import re

from tui_agent.agent.agent import Agent
from tui_agent.agent.feature import Feature
from tui_agent.agent.tool import AnyTool, Running, ToolError

MAX_MENTIONS = 10
_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n\0]{1,1000})"|([^\s\0]{1,1000}))')


class Mentions(Feature):
    async def on_prompt(self, agent: Agent, text: str) -> None:
        reader = agent.tools.get("read_file")
        if reader is None:
            return
        names = dict.fromkeys(quoted or bare.rstrip(".,;:!?)") for quoted, bare in _MENTION.findall(text))
        # A pasted `@decorator` or `@someone` is no file, and needs no remark.
        files = [name for name in names if os.path.isfile(agent.workspace.locate(name))]
        faults = [f"{name} (no such file)" for name in names if _is_missing_file(agent, name)][:MAX_MENTIONS]
        for name in files[:MAX_MENTIONS]:
            try:
                agent.inbox.post(f"The user mentioned {name}. read_file gives:\n{await _read(agent, reader, name)}")
            except ToolError as error:
                faults.append(f"{name} ({error})")
        if files[MAX_MENTIONS:]:
            faults.append(f"the files after the first {MAX_MENTIONS}")
        if faults:
            agent.transcript.flash(f"Not attached: {'; '.join(faults)}", "warning")


def _is_missing_file(agent: Agent, name: str) -> bool:
    return bool(re.fullmatch(r"[\w./-]+\.\w{1,4}", name)) and not os.path.exists(agent.workspace.locate(name))


async def _read(agent: Agent, reader: AnyTool, name: str) -> str:
    args = reader.arguments(path=name)
    verdict = agent.services.gate.judge(reader.name, reader.access(args, agent), agent.mode, agent.workspace)
    if verdict.action != "allow":
        # Pasted and piped text has mentions too, so consent is left for the model to ask for.
        raise ToolError(verdict.reason)
    return (await reader.run(args, Running("", agent, lambda _: True, _ignore, _ignore))).text


def _ignore(*_: object) -> None: ...
