"""Key echo and memory under twenty chatty jobs: `python benchmarks/jobs.py`. Exits with 1 past a target."""

import os
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pexpect
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.support.program import Terminal
from tests.support.scripted_server import ScriptedServer, call

TARGET_RATIO = 2.0
TARGET_GROWTH_MB = 10
KEY = "§"
CHATTER = "perl -e '$| = 1; while (1) { print qq(request ), $n++, qq( served\\n); select undef, undef, undef, 0.01 }'"
FLOOD = "yes 'one line of a very long build log' | head -c 1000000000; touch flooded; sleep 600"


def echo_ms(terminal: Terminal) -> float:
    started, seen = time.perf_counter(), b""
    os.write(terminal.child.child_fd, KEY.encode())
    while KEY.encode() not in seen:
        seen += terminal.child.read_nonblocking(65536, timeout=30)
    took = time.perf_counter() - started
    os.write(terminal.child.child_fd, b"\x7f")
    with suppress(pexpect.TIMEOUT):
        while True:
            terminal.child.read_nonblocking(65536, timeout=0.15)
    return took * 1000


def measure(folder: Path) -> bool:
    with (
        ScriptedServer() as model,
        Terminal(model, folder, "--permission-mode", "bypassPermissions", "hello", size=(40, 140)) as terminal,
    ):
        jobs = [call("background_run", command=command) for command in [*[CHATTER] * 19, FLOOD]]
        model.script("Ready.", jobs, "All started.")
        terminal.expect("Ready.", "? for help")
        app = psutil.Process(terminal.child.pid)
        idle = statistics.median(echo_ms(terminal) for _ in range(25))
        terminal.send("go\r")
        terminal.expect("All started.")
        busy, memory, started = [], [], time.monotonic()
        while not (folder / "flooded").exists():
            busy.append(echo_ms(terminal))
            memory.append(app.memory_info().rss / 1e6)
        seconds = time.monotonic() - started
        logs = sum(log.stat().st_size for log in folder.parent.rglob("job-*.log")) / 1e6
    ratio, growth = statistics.median(busy) / idle, max(memory) - memory[0]
    print(f"key echo: {idle:.1f} ms idle, {statistics.median(busy):.1f} ms with 20 jobs: {ratio:.2f}x")
    print(f"1 GB in {seconds:.0f} s: memory grew {growth:.1f} MB from {memory[0]:.0f} MB; logs hold {logs:.1f} MB")
    return ratio <= TARGET_RATIO and growth <= TARGET_GROWTH_MB


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, HOME=scratch, TERM="xterm-256color", LANG="C.UTF-8")
        (project := Path(scratch, "project")).mkdir()
        met = measure(project)
    sys.exit(0 if met else 1)
