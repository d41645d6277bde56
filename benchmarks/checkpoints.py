"""Times a checkpoint against `git status`: `python -m benchmarks.checkpoints [FILES]`. Exits with 1 past the target."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.large_repo import generate
from tui_agent.features.undo.checkpoints import Checkpoints
from tui_agent.features.undo.steps import Step

TARGET = 3.0
ROUNDS = 9


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def measure(scratch: Path, files: int) -> float:
    generate(repo := scratch / "repo", files)
    # Both git and the checkpoint read a file again while it is too new for its times to be trusted.
    time.sleep(2.5)

    def status() -> None:
        subprocess.run(["git", "status", "--porcelain"], cwd=repo, stdout=subprocess.DEVNULL, check=True)

    status()
    checkpoints = Checkpoints(scratch / "state", repo)
    first = seconds(checkpoints.take)
    size = sum(file.stat().st_size for file in (scratch / "state").rglob("*") if file.is_file())
    statuses, starts, ends = [], [], []
    for number in range(ROUNDS):
        starts.append(seconds(checkpoints.begin, step := Step(str(number), "benchmark", "", 0)))
        (repo / "src/part0/module0.py").write_text(f"round = {number}\n")
        checkpoints.beat(step)
        ends.append(seconds(checkpoints.finish, step))
        statuses.append(seconds(status))
    undo = seconds(checkpoints.reverse, "undo", None)
    assert (repo / "src/part0/module0.py").read_text() == f"round = {ROUNDS - 2}\n"

    baseline, start, end = map(statistics.median, (statuses, starts, ends))
    print(f"{files:,} files, {os.cpu_count()} cores, median of {ROUNDS}")
    print(f"git status                 {baseline:6.3f} s")
    print(f"checkpoint before a change {start:6.3f} s  {start / baseline:.2f}x")
    print(f"checkpoint after a change  {end:6.3f} s  {end / baseline:.2f}x (target {TARGET:g}x)")
    print(f"undo, once                 {undo:6.3f} s")
    print(f"first checkpoint, once     {first:6.3f} s  {size / 10**6:.0f} MB")
    return end / baseline


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        ratio = measure(Path(folder).resolve(), int(sys.argv[1]) if sys.argv[1:] else 50_000)
    sys.exit(ratio > TARGET)
