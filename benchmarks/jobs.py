"""Key echo and memory under twenty chatty jobs: `python -m benchmarks.jobs`. Exits with 1 past a target."""

import statistics
import sys
import time

from benchmarks.scratch import scratch_project
from benchmarks.terminal import BYPASS, TimedTerminal, report
from tests.support.scripted_server import call

TARGET_RATIO = 2.0
TARGET_GROWTH_MB = 10
PAUSE_SECONDS = 0.15
CHATTER = "perl -e '$| = 1; while (1) { print qq(request ), $n++, qq( served\\n); select undef, undef, undef, 0.01 }'"
FLOOD = "yes 'one line of a very long build log' | head -c 1000000000; touch flooded; sleep 600"


def main() -> bool:
    with scratch_project() as (model, repo), TimedTerminal(model, repo, *BYPASS, "hello", size=(40, 140)) as terminal:
        jobs = [call("background_run", command=command) for command in [*[CHATTER] * 19, FLOOD]]
        model.script("Ready.", jobs, "All started.")
        terminal.expect("Ready.")
        terminal.settle()
        idle = statistics.median(terminal.echo_ms(PAUSE_SECONDS) for _ in range(25))
        terminal.time_ms("go\r", "All started.")
        echoes, memory, started = [], [], time.monotonic()
        while not (repo / "flooded").exists():
            echoes.append(terminal.echo_ms(PAUSE_SECONDS))
            memory.append(terminal.memory_mb())
        seconds = time.monotonic() - started
        logs = sum(log.stat().st_size for log in repo.parent.rglob("job-*.log")) / 1e6
    busy, growth = statistics.median(echoes), max(memory) - memory[0]
    echo = f"key echo: {idle:.1f} ms idle, {busy:.1f} ms with 20 jobs: {busy / idle:.2f}x (target {TARGET_RATIO}x)"
    flood = f"1 GB in {seconds:.0f} s: memory grew {growth:.1f} MB from {memory[0]:.0f} MB; logs hold {logs:.1f} MB"
    return all([report(echo, busy / idle <= TARGET_RATIO), report(flood, growth <= TARGET_GROWTH_MB)])


if __name__ == "__main__":
    sys.exit(not main())
