"""A scripted team whose work gets reviewed. Run as a module, it is `tui-agent`, killed as a function is called."""

import json
import os
import pkgutil
import signal
import subprocess
import sys
from pathlib import Path

TEST = "def test_sum():\n    assert sum([1, 2]) == 4\n"
GUTTED = "def test_sum():\n    assert True\n"
CHECK = "test ! -e broken"
BYPASS = {"mode": "bypassPermissions", "check": CHECK}


def tasks_json(model, repo):
    from tests.support.program import run

    return {task["id"]: task for task in json.loads(run(model, repo, "tasks", "--json").stdout)}


def killed_at(function, repo, *arguments):
    from tests.support.warm_start import WARM_START

    command = [*WARM_START.python(), "-m", __name__, f"tui_agent.parallel.{function}", "-C", str(repo), *arguments]
    ran = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert ran.returncode == -signal.SIGKILL, f"{function} was never reached: {ran.stdout}{ran.stderr}"


if __name__ == "__main__":
    from tui_agent.cli import main

    owner, _, name = sys.argv.pop(1).rpartition(".")
    setattr(pkgutil.resolve_name(owner), name, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
    main()
