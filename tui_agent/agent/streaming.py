"""Shows a reply while it streams. Nothing of it is saved until `keep`."""

import time
from dataclasses import dataclass, field

from tui_agent.agent.agent import Agent
from tui_agent.models.provider import Delta
from tui_agent.protocol.display import Block, Reply, Thought
from tui_agent.protocol.events import BlockDropped, BlockGrew, BlockShown
from tui_agent.store.transcript import new_block_id


@dataclass(slots=True)
class _Growing:
    is_thinking: bool
    started: float
    id: str = field(default_factory=new_block_id)
    pieces: list[str] = field(default_factory=list)
    seconds: float | None = None

    def block(self) -> Block:
        text = "".join(self.pieces)
        return Thought(self.id, text, self.seconds) if self.is_thinking else Reply(self.id, text)


class StreamView:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._blocks: dict[int, _Growing] = {}

    @property
    def text(self) -> str:
        return "\n\n".join("".join(each.pieces) for each in self._blocks.values() if not each.is_thinking)

    def add(self, delta: Delta) -> None:
        agent = self._agent
        if delta.kind == "call":
            self._end_thoughts()
            agent.report(activity=f"Preparing {delta.text}")
        elif growing := self._blocks.get(delta.index):
            growing.pieces.append(delta.text)
            agent.emit(BlockGrew(agent.id, growing.id, delta.text))
        elif delta.text.strip():
            self._end_thoughts()
            growing = self._blocks[delta.index] = _Growing(delta.kind == "thinking", time.monotonic())
            growing.pieces.append(delta.text)
            agent.emit(BlockShown(agent.id, growing.block()))
            agent.report(activity="Thinking" if growing.is_thinking else "Writing")

    def keep(self) -> None:
        self._end_thoughts()
        for growing in self._blocks.values():
            self._agent.transcript.show(growing.block())

    def discard(self) -> None:
        for growing in self._blocks.values():
            self._agent.emit(BlockDropped(self._agent.id, growing.id))
        self._blocks.clear()

    def _end_thoughts(self) -> None:
        for growing in self._blocks.values():
            if growing.is_thinking and growing.seconds is None:
                growing.seconds = time.monotonic() - growing.started
                self._agent.emit(BlockShown(self._agent.id, growing.block()))
