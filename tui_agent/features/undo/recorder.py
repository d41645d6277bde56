"""Runs the checkpoints of one root off the event loop, one at a time and in order."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from tui_agent.agent.agent import Agent
from tui_agent.config.saved_answers import SavedAnswers
from tui_agent.features.undo.checkpoints import HEARTBEAT_SECONDS, Abandoned, Checkpoints
from tui_agent.features.undo.objects import Unavailable
from tui_agent.features.undo.steps import Step
from tui_agent.protocol.errors import UserError

Result = TypeVar("Result")


class Recorder:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self.checkpoints = checkpoints
        self._in_order = asyncio.Lock()
        self._jobs: set[asyncio.Task[Any]] = set()
        self._stop_warming: threading.Event | None = None
        self._is_off = False
        self._last_warning = ""

    def warm_up(self, agent: Agent) -> None:
        """Only the first checkpoint is slow, so only it is taken before anyone knows that it is needed."""
        if not self._stop_warming:
            stop = self._stop_warming = threading.Event()
            self.in_background(agent, lambda: self.checkpoints.take(stop))

    def stop_warming(self) -> None:
        if self._stop_warming:
            self._stop_warming.set()
        self._stop_warming = None

    def run(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """Cancelling the future ends the wait, never the work."""

        async def job() -> Result:
            async with self._in_order:
                return await asyncio.to_thread(work)

        self._jobs.add(task := asyncio.create_task(job()))
        task.add_done_callback(self._jobs.discard)
        return asyncio.shield(task)

    def in_background(self, agent: Agent, work: Callable[[], None]) -> asyncio.Future[None]:
        """A failure becomes a warning, and the same one is not repeated."""
        loop = asyncio.get_running_loop()

        def guarded() -> None:
            try:
                if not self._is_off:
                    work()
            except Abandoned:
                pass
            except Unavailable as error:
                self._is_off = True
                loop.call_soon_threadsafe(self._warn, agent, f"Undo is off: {error}")
            except Exception as error:
                if not isinstance(error, UserError | OSError):
                    logging.getLogger(__name__).exception("A checkpoint failed")
                loop.call_soon_threadsafe(self._warn, agent, f"A checkpoint failed, so /undo may miss changes: {error}")

        return self.run(guarded)

    async def settled(self) -> None:
        if self._jobs:
            await asyncio.wait(self._jobs)

    def _warn(self, agent: Agent, text: str) -> None:
        if text != self._last_warning:
            self._last_warning = text
            agent.transcript.flash(text, "warning")


class Recording:
    """A step from its first checkpoint to its last."""

    def __init__(self, recorder: Recorder, agent: Agent, step: Step, answers: SavedAnswers) -> None:
        self._recorder = recorder
        self.agent = agent
        self._step = step
        self.root = recorder.checkpoints.root
        self._checkpoints = self._recorder.checkpoints
        self._stop = threading.Event()
        self._pauses: list[tuple[float, float]] = []
        self._paused_at: float | None = None
        self._answers = answers
        self._began = answers.now()
        self.begun = self._recorder.in_background(self.agent, lambda: self._checkpoints.begin(self._step, self._stop))
        self._beat()

    def note_sources(self, command: str, cwd: Path) -> asyncio.Future[None]:
        return self._recorder.in_background(
            self.agent, lambda: self._checkpoints.note_sources(self._step, command, cwd)
        )

    def pause(self) -> None:
        self._paused_at = self._paused_at or time.time()

    def resume(self) -> None:
        if self._paused_at:
            self._pauses.append((self._paused_at, time.time()))
        self._paused_at = None

    def end(self) -> None:
        """Returns at once."""
        self.resume()
        self._stop.set()
        self._heartbeat.cancel()
        self._checkpoints.beat(self._step)
        answers = [os.path.relpath(path, self.root) for path in self._answers.since(self._began)]
        finish = partial(self._checkpoints.finish, self._step, self._pauses, answers)
        self._recorder.in_background(self.agent, finish)

    def _beat(self) -> None:
        self._checkpoints.beat(self._step)
        self._heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._beat)
