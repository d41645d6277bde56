"""A 100 MB file, a 10 MB line, a 1 MB paste and a 1 MB reply: `python -m benchmarks.huge_input`.

Exits with 1 unless each step ends as expected and leaves a prompt that echoes, within the caps on time and memory.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.scratch import scratch_project
from benchmarks.terminal import BYPASS, TimedTerminal, report
from tests.support.scripted_server import Block, Reply, ScriptedServer, call
from tui_agent.features.files.splice import MAX_EDIT_BYTES
from tui_agent.protocol.ops import MAX_PROMPT_CHARS

CAP_SECONDS = 5.0
CAP_GROWTH_MB = 150
MB = 1_000_000
LINE = "total = add(total, price_of(item), tax=20)  # sum\n"
EXPAND_ALL, TOP, BOTTOM = "\x0f", "\x1b[1;5H", "\x1b[1;5F"


class Trial:
    def __init__(self, model: ScriptedServer, repo: Path, terminal: TimedTerminal) -> None:
        self.model, self.repo, self.terminal = model, repo, terminal
        self.verdicts: list[bool] = []
        terminal.until_usable()
        terminal.settle()
        self._idle_mb = terminal.memory_mb()

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        terminal, done, memory = self.terminal, threading.Event(), [self._idle_mb]

        def watch() -> None:
            while not done.wait(0.005):
                memory.append(terminal.memory_mb())

        threading.Thread(target=watch, daemon=True).start()
        started, cpu = time.perf_counter(), terminal.cpu_seconds()
        try:
            yield
            terminal.echo_ms(pause=0)
        finally:
            done.set()
        seconds, growth = time.perf_counter() - started, max(memory) - self._idle_mb
        figure = f"{name}: {seconds:.2f} s ({terminal.cpu_seconds() - cpu:.2f} s of CPU), {growth:.0f} MB above idle"
        self.verdicts.append(report(figure, seconds <= CAP_SECONDS and growth <= CAP_GROWTH_MB))

    def turn(self, keys: str, *replies: Block | Reply) -> None:
        ending = f"Done with {len(self.verdicts)}."
        self.model.script(*replies, ending)
        self.terminal.time_ms(keys + "\r", ending)

    def tool(self, name: str, tool_call: Block, expected: str) -> None:
        with self.step(name):
            self.turn("Go on.", tool_call)
        result = self.model.results()[0]["content"]
        assert expected in result, f"{name}: no {expected!r} in {result[:300]!r} ... {result[-300:]!r}"

    def look_around(self, name: str, first: str, last: str) -> None:
        with self.step(f"{name}, expanded, resized and scrolled"):
            self.terminal.send(EXPAND_ALL)
            self.terminal.echo_ms(pause=0)
            self.terminal.resize_ms((40, 120), last)
            self.terminal.time_ms(TOP, first)
            self.terminal.time_ms(BOTTOM, last)


def large_file(trial: Trial) -> None:
    lines = 100 * MB // len(LINE)
    (trial.repo / "large.py").write_text(LINE * lines + "the_end = 1\n")
    edit = call("edit_file", path="large.py", old_text="the_end = 1", new_text="the_end = 2")
    trial.tool("100 MB file, read", call("read_file", path="large.py"), "Continue with offset=")
    trial.tool("100 MB file, its end read", call("read_file", path="large.py", offset=lines), "the_end")
    trial.tool("100 MB file, searched", call("grep", pattern="the_end"), f"large.py:{lines + 1}:the_end")
    trial.tool("100 MB file, printed", call("bash", command="cat large.py"), "the_end")
    trial.tool("100 MB file, edit refused", edit, f"limit of {MAX_EDIT_BYTES:,}")


def long_line(trial: Trial) -> None:
    (path := trial.repo / "line.js").write_text("var a=[1,2,3,4,5,6];" * (10 * MB // 20) + "the_end=1")
    edit = call("edit_file", path="line.js", old_text="the_end=1", new_text="the_end=2")
    trial.tool("10 MB line, read", call("read_file", path="line.js"), "Line 1 is cut after")
    trial.tool("10 MB line, searched", call("grep", pattern="the_end", path="line.js"), "line.js:1:var a=")
    trial.tool("10 MB line, printed", call("bash", command="cat line.js"), "the_end=1")
    trial.tool("10 MB line, edited", edit, "Saved line.js")
    assert path.read_text().endswith("the_end=2")
    trial.look_around("10 MB line", "Go on.", "Done with 3.")


def paste(trial: Trial) -> None:
    text = "the_start\n" + LINE * (MAX_PROMPT_CHARS // len(LINE) - 1) + "the_end"
    with trial.step("1 MiB paste, refused"):
        trial.terminal.time_ms(f"\x1b[200~{text.ljust(2**20, 'x')}\x1b[201~", f"{MAX_PROMPT_CHARS:,}")
    with trial.step("1 MB paste, sent"):
        trial.turn(f"\x1b[200~{text}\x1b[201~")
    assert text in trial.model.last_text()
    trial.look_around("1 MB paste", "the_start", "Done with 1.")


def fenced(name: str, code: str) -> Callable[[Trial], None]:
    def reply(trial: Trial) -> None:
        trial.model.script(Reply(f"```python\nthe_start\n{code}\n```\n\nThat is all.", chunk=200))
        with trial.step(f"{name}, streamed"):
            trial.terminal.time_ms("Write it.\r", "That is all.", "? for help")
        trial.look_around(name, "the_start", "That is all.")

    return reply


def main() -> bool:
    print(f"caps for each step: {CAP_SECONDS:g} s, and {CAP_GROWTH_MB} MB above idle")
    code, verdicts = LINE * (MB // len(LINE)), []
    replies = fenced("1 MB reply in one fence", code), fenced("1 MB reply in one line", code.replace("\n", ";"))
    for scene in (large_file, long_line, paste, *replies):
        with scratch_project() as (model, repo), TimedTerminal(model, repo, *BYPASS) as terminal:
            scene(trial := Trial(model, repo, terminal))
            assert not model.violations, model.violations
        verdicts += trial.verdicts
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(not main())
