"""A real repository with the landing package on top. Run as a module, it lands lanes in a process of its own."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from tui_agent.parallel.landing.lander import Lander
from tui_agent.parallel.lanes.registry import Lanes
from tui_agent.parallel.lanes.removal import Removal
from tui_agent.parallel.lanes.settings import LaneSettings
from tui_agent.store.database import Store
from tui_agent.system.project import find_project
from tui_agent.system.spawner import Spawner


def git(folder, *arguments, check=True):
    return subprocess.run(["git", *arguments], cwd=folder, check=check, capture_output=True, text=True).stdout.rstrip()


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def commit(folder, files, message="By hand"):
    write(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message, "--no-verify")
    return git(folder, "rev-parse", "HEAD")


def script(path, body):
    write(path.parent, {path.name: f"#!/bin/sh\n{body}\n"})
    path.chmod(0o755)
    return path


class Site:
    def __init__(self, root):
        self.root = root
        self.scratch = root.parent
        self.store = Store(self.scratch / "state")
        self.spawner = Spawner()
        self.lanes = Lanes(find_project(root), self.store, self.spawner, LaneSettings())
        self.lander = Lander(self.lanes)
        self.removal = Removal(self.lanes)

    def configure(self, **settings):
        self.lanes.settings = replace(self.lanes.settings, **settings)

    def counted_check(self, command="true"):
        """Sets a check, and returns what lists the commits that it ran on."""
        log = self.scratch / "checked"
        log.touch()
        self.configure(check=f"git rev-parse HEAD >> {log}; {command}")
        return lambda: log.read_text().split()

    async def lane(self, name="fern", files=None):
        path = (await self.lanes.create(name)).lane.path
        write(path, files or {})
        return path

    def land(self, name="fern", **options):
        return self.lander.land(name, f"Land {name}", **options)

    def git(self, *arguments, **options):
        return git(self.root, *arguments, **options)

    def subjects(self):
        return self.git("log", "--format=%s", "main").split("\n")

    def hook(self, name, body):
        return script(self.root / ".git/hooks" / name, body)

    async def elsewhere(self, names, die_at="", env=None, verb="land"):
        """Starts another process that lands the lanes, and is killed as the step `die_at` begins."""
        from tests.support.warm_start import WARM_START

        check = self.lanes.settings.check or ""
        command = (*WARM_START.python(), "-m", __name__, verb, str(self.root), check, die_at, *names)
        top = Path(__file__).parents[2]
        env = {**os.environ, "RUNNER": json.dumps(self.lanes.settings.runner), **(env or {})}
        return await asyncio.create_subprocess_exec(*command, cwd=top, env=env)

    async def close(self):
        await self.spawner.close()
        self.store.close()


async def _run_all(verb, root, check, die_at, *names):
    def progress(report):
        if report.step == die_at:
            os.kill(os.getpid(), signal.SIGKILL)

    async def approve(proposal):
        return proposal.message

    os.environ["APP"] = str(os.getpid())
    site = Site(Path(root))
    site.configure(check=check or None, runner=json.loads(os.environ.get("RUNNER", "{}")))
    options = {"progress": progress, "approve": approve if die_at == "approve" else None}
    verbs = {
        "land": lambda name: site.land(name, **options),
        "revert": lambda commit: site.lander.revert(commit, "Take it back", **options),
        "check_work": site.lander.check_work,
        "trial": lambda base: site.lander.trial(base, check),
    }
    await asyncio.gather(*map(verbs[verb], names))
    await site.close()


if __name__ == "__main__":
    asyncio.run(_run_all(*sys.argv[1:]))
