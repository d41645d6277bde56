"""Watches a team job from outside the program, and says what was lost or left behind."""

import json
import os
import re
import shlex
import sqlite3
import subprocess
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path

import psutil

from tests.support.api_rules import blocks_of
from tests.support.teamwork import faults_after, git, speaker, texts
from tests.support.warm_start import WARM_START

ORPHAN_SECONDS = 10


class Witness:
    def __init__(self, job, model, repo, notes):
        self._job, self._model, self._repo = job, model, repo
        self._start = git(repo, "rev-parse", "main")
        self._tips = set()
        self.passed = notes / "passed"
        """The commits that the check passed, which it notes itself."""
        self.passed.touch()
        self.check = f"{job.CHECK} && git rev-parse HEAD >> {shlex.quote(str(self.passed))}"
        self.printed = notes / "printed"
        """For the program's `stream-json`."""
        self.printed.touch()
        self.seen = []
        """The faults that showed on the way."""

    @property
    def store(self):
        (path,) = Path.home().glob("**/store.sqlite3")
        return path

    def respond(self, body):
        """The job's reply. Work that is done again would land as nothing, so it must be caught here."""
        reply = self._job(body)
        if (part := re.search(r"> (part\d+)", getattr(reply, "text", ""))) and self._git("show", f"main:{part[1]}"):
            self.seen.append(f"done twice: {speaker(body)} wrote {part[1]} after it had landed")
        return reply

    def look_after_exit(self, seconds=ORPHAN_SECONDS):
        deadline = time.monotonic() + seconds
        while (orphans := processes_of(Path.home())) and time.monotonic() < deadline:
            time.sleep(0.05)
        for orphan in orphans:
            with suppress(psutil.Error):
                self.seen.append(f"orphan process: {orphan.cmdline()}")
                orphan.kill()
        self._tips.add(git(self._repo, "rev-parse", "main"))

    def faults(self):
        invalid = [f"invalid request: {text}" for text in self._model.violations]
        return [*self.seen, *invalid, *self._in_git(), *self._in_store(), *faults_after(self._job, self._repo)]

    def _git(self, *arguments):
        return subprocess.run(["git", *arguments], cwd=self._repo, capture_output=True).returncode == 0

    def _in_git(self):
        tips = self._tips | set(git(self._repo, "reflog", "--format=%H", "main").split())
        told = "\n".join(text for body in self._model.requests for text in texts(body))
        for landed in tips | set(re.findall(r"Landed \S+ on main as (\w+)", told)):
            if not self._git("merge-base", "--is-ancestor", landed, "main"):
                yield f"lost commit: {landed}"
        for tip in tips - {self._start, *self.passed.read_text().split()}:
            yield f"unchecked commit: {tip}"

    def _in_store(self):
        if damaged := list(self.store.parent.glob("damaged*")):
            yield f"damaged store: set aside as {damaged}"
        try:
            with closing(sqlite3.connect(self.store)) as store:
                verdict = [
                    *store.execute("PRAGMA integrity_check"),
                    *store.execute("PRAGMA foreign_key_check"),
                ]
                if verdict != [("ok",)]:
                    yield f"damaged store: {verdict}"
                yield from self._lost_messages(store)
                for task, status in store.execute("SELECT id, status FROM tasks WHERE status != 'completed'"):
                    yield f"unfinished task: #{task} is {status}"
        except sqlite3.DatabaseError as error:
            yield f"damaged store: {error}"

    def _lost_messages(self, store):
        """A message is finished once the program has printed it, or sent it to the model."""
        kept = defaultdict(Counter)
        for name, message in store.execute(
            "SELECT name, message FROM entries JOIN epochs ON epoch = epochs.id JOIN agents ON agent = agents.id"
        ):
            kept[name].update(map(_gist, json.loads(message)["parts"]))
        printed = [each["message"] for each in map(_record, self.printed.read_text().splitlines()) if "message" in each]
        finished = defaultdict(Counter)
        for name, messages in [
            ("lead", printed),
            *((speaker(body), body["messages"]) for body in self._model.requests),
        ]:
            finished[name] |= Counter(_gist(block) for each in messages for block in blocks_of(each["content"]))
        for name in finished:
            for gist in finished[name] - kept[name]:
                yield f"lost message of {name}: {gist[:200]}"


def _record(line):
    """A kill may cut a line short."""
    try:
        return json.loads(line)
    except ValueError:
        return {}


def _gist(part):
    """The same for a stored part and for its block on the wire."""
    if result_of := part.get("call_id") or part.get("tool_use_id"):
        return f"the result of {result_of}"
    return f"the call {part['id']}" if "id" in part else part["text"].strip()


def processes_of(home):
    """Those that run with this home folder, but for this one."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            has_home = process.environ().get("HOME") == str(home) or WARM_START.has_home(process, home)
            if has_home and process.pid != os.getpid():
                found.append(process)
    return found
