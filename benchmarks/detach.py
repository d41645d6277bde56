"""Attaching to 32 working teammates against a plain launch, and what a detached engine and its launcher cost."""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

import psutil

from benchmarks.scratch import scratch_project
from benchmarks.terminal import BYPASS, TimedTerminal, report
from tests.support.aftermath import processes_of
from tests.support.program import run, wait_for
from tests.support.scripted_server import Reply, ScriptedServer, call
from tests.support.teamwork import Job, speaker, team_settings

TEAMMATES = 32
EARLIER_ROUNDS = 12
PAIRS = 7
IDLE_SECONDS = 30


def detach(model: ScriptedServer, repo: Path, prompt: str) -> str:
    return str(run(model, repo, "--detach", prompt, *BYPASS).stdout.split()[-1])


def attach_and_launch() -> tuple[float, float]:
    """Until a key is echoed on the whole screen. The team streams during both, so both meet the same load."""
    job, streaming = Job(TEAMMATES, TEAMMATES), set()
    rounds: dict[str, int] = {}

    def respond(body: dict[str, Any]) -> object:
        if (name := speaker(body)) == "lead" or " is yours: " not in str(body["messages"]):
            return job(body)
        rounds[name] = rounds.get(name, 0) + 1
        if rounds[name] <= EARLIER_ROUNDS:
            return ["A paragraph of findings. " * 40, call("glob", pattern=f"*{rounds[name]}")]
        streaming.add(name)
        return Reply("Some words. " * 10_000, chunk=24, delay=0.1)

    with scratch_project() as (model, repo):
        model.respond = respond
        team_settings(team={"atOnce": TEAMMATES})
        conversation = detach(model, repo, "PLEASE")
        try:
            wait_for(lambda: len(streaming) == TEAMMATES)
            attaches, launches = [], []
            for _ in range(PAIRS):
                with TimedTerminal(model, repo, "--attach") as terminal:
                    attaches.append(terminal.until_usable("mate0"))
                with TimedTerminal(model, repo) as terminal:
                    launches.append(terminal.until_usable())
        finally:
            run(model, repo, "sessions", "stop", conversation)
    return statistics.median(attaches), statistics.median(launches)


def idle_cost() -> tuple[float, float]:
    """Of all its processes, after `/detach`, while a schedule keeps it alive. And the launcher's own megabytes."""
    with scratch_project() as (model, repo):
        model.script(call("cron_create", cron="0 0 1 1 *", prompt="greet"), "It is set.")
        with TimedTerminal(model, repo, "go", *BYPASS) as terminal:
            terminal.expect("It is set.")
            terminal.settle()
            launcher = psutil.Process(terminal.child.pid).memory_full_info().uss / 1e6
            terminal.send("/detach\r")
            terminal.expect("Still running")
            conversation = terminal.drawn.split()[-1]
            terminal.child.wait()
        try:
            processes = processes_of(Path.home())
            before = sum(sum(each.cpu_times()[:4]) for each in processes)
            time.sleep(IDLE_SECONDS)
            used = sum(sum(each.cpu_times()[:4]) for each in processes) - before
        finally:
            run(model, repo, "sessions", "stop", conversation)
    assert processes, "the engine did not stay"
    return 100 * used / IDLE_SECONDS, launcher


def main() -> None:
    attach, launch = attach_and_launch()
    figure = f"attach {attach:.2f} s, launch {launch:.2f} s, {attach / launch:.2f}x (target 1.5x)"
    met = [report(figure, attach / launch <= 1.5)]
    cpu, launcher = idle_cost()
    met.append(report(f"detached and idle: {cpu:.2f}% of a core (target 0.5%); launcher {launcher:.1f} MB", cpu < 0.5))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
