"""Drives the real program on a pty, and times what a user would see.

with scratch_project() as (model, repo), TimedTerminal(model, repo) as terminal:
    seconds = terminal.until_usable()
    echo = terminal.echo_ms()
"""

import os
import re
import select
import statistics
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import pexpect
import psutil

from tests.support.program import PATIENCE_SECONDS, PROGRAM, app_behind, environment, hang_up
from tests.support.scripted_server import ScriptedServer

BYPASS = ("--permission-mode", "bypassPermissions")
_KEY, _BACKSPACE = "§", "\x7f"
_SEQUENCE = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
_OVERLAP = 4096


def p95(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def report(figure: str, met: bool) -> bool:
    print(f"{'ok  ' if met else 'MISS'} {figure}", flush=True)
    return met


class TimedTerminal:
    """Searches the bytes as they come: an emulator in Python would be slower than the program that it times.

    The program blocks once the pty is full, so pass the time with `drain` or `wait_until`, not with `time.sleep`.
    """

    def __init__(self, model: ScriptedServer, folder: Path, *arguments: str, size: tuple[int, int] = (45, 160)) -> None:
        self._output = bytearray()
        """What was written since the last input."""
        self._launched = time.perf_counter()
        self.child = pexpect.spawn(PROGRAM, list(arguments), cwd=folder, env=environment(model), dimensions=size)
        os.set_blocking(self.child.child_fd, False)

    @cached_property
    def process(self) -> psutil.Process:
        return app_behind(self.child)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        hang_up(self.child)

    def until_usable(self, *texts: str) -> float:
        """Seconds from the launch until the engine has opened the conversation, `texts` show and a key is echoed."""
        self.expect("% context", *texts)
        self.time_ms(_KEY, _KEY)
        seconds = time.perf_counter() - self._launched
        self.send(_BACKSPACE)
        self.drain(0.3)  # or a hang-up would save the key as a draft for the next launch
        return seconds

    def echo_ms(self, pause: float = 0.1) -> float:
        """Types a key, times its echo, rubs it out and pauses."""
        took = self.time_ms(_KEY, _KEY)
        self.send(_BACKSPACE)
        self.drain(pause)
        return took

    def time_ms(self, keys: str, *texts: str) -> float:
        """From the keys until all of `texts` have been drawn."""
        started = time.perf_counter()
        self.send(keys)
        self.expect(*texts)
        return (time.perf_counter() - started) * 1000

    def resize_ms(self, size: tuple[int, int], *texts: str) -> float:
        self._output.clear()
        started = time.perf_counter()
        self.child.setwinsize(*size)
        self.expect(*texts)
        return (time.perf_counter() - started) * 1000

    def send(self, keys: str) -> None:
        self._output.clear()
        unsent, terminal = memoryview(keys.encode()), self.child.child_fd
        while unsent:
            readable, writable, _ = select.select([terminal], [terminal], [], PATIENCE_SECONDS)
            assert readable or writable, "the program takes no input"
            if writable:
                unsent = unsent[os.write(terminal, unsent) :]
            else:
                self._read(0)

    def expect(self, *texts: str, seconds: float = PATIENCE_SECONDS) -> None:
        """Waits until each text has been drawn since the last input. Styles within a text do not matter."""
        missing, searched, deadline = [text.encode() for text in texts], 0, time.monotonic() + seconds
        while True:
            drawn = _SEQUENCE.sub(b"", self._output[max(searched - _OVERLAP, 0) :])
            missing, searched = [text for text in missing if text not in drawn], len(self._output)
            if not missing:
                return
            assert time.monotonic() < deadline, f"{missing} never appeared in:\n{self.drawn[-4000:]}"
            self._read(0.05)

    @property
    def drawn(self) -> str:
        """The text that was drawn since the last input."""
        return _SEQUENCE.sub(b"", self._output).decode(errors="replace")

    def drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._read(left)

    def wait_until(self, condition: Callable[[], object], seconds: float = PATIENCE_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"the condition never came true:\n{self.drawn[-4000:]}"
            self.drain(0.02)

    def settle(self) -> None:
        """Waits until the program rests, as it goes on loading after it is usable."""
        deadline, before = time.monotonic() + PATIENCE_SECONDS, -1.0
        while (now := self.cpu_seconds(children=True)) - before > 0.015:
            assert time.monotonic() < deadline, "the program never came to rest"
            before = now
            self.drain(0.4)

    def memory_mb(self) -> float:
        return self.process.memory_info().rss / 1e6

    def cpu_seconds(self, *, children: bool = False) -> float:
        """`children` adds those that have ended."""
        return sum(self.process.cpu_times()[: 4 if children else 2])

    def _read(self, seconds: float) -> None:
        if select.select([self.child.child_fd], [], [], seconds)[0]:
            try:
                data = os.read(self.child.child_fd, 65536)
            except OSError:  # Linux's way to say that the other end has closed.
                data = b""
            assert data, f"the program ended:\n{self.drawn[-4000:]}"
            self._output += data
