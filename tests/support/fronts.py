"""The ways in which a user runs a team's job, behind one small interface, so that each meets the same faults.

`poll` and `wait` are those of `Popen`: a run is over when the program has ended, or its user has left a quiet screen.
"""

import math
import re
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.aftermath import processes_of
from tests.support.program import PROGRAM, Terminal, app_behind, environment, is_gone, start
from tests.support.teamwork import team_settings
from tests.support.waiting import PATIENCE_SECONDS, wait_for

BYPASS = ("--permission-mode", "bypassPermissions")
ARMED = re.compile("❯ [yn] ")
UNARMED = "Nothing is selected"
DOWN = "\x1b[B"
_QUIET_SECONDS = 4


class Headless:
    def __init__(self, model, repo, arguments, notes):
        arguments = ("-p", *arguments, *BYPASS, "--output-format", "stream-json")
        self._errors = notes / "errors"
        with (notes / "printed").open("ab") as output, self._errors.open("wb") as errors:
            self._process = start(model, repo, *arguments, stdout=output, stderr=errors)

    def poll(self):
        return self._process.poll()

    def wait(self, seconds):
        return self._process.wait(seconds)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def errors(self):
        return self._errors.read_text()[-1000:]


class _Watched:
    """For a program that is not our child, and so has no exit code for us."""

    _app = None
    _code = 0

    def poll(self):
        return self._code if self._app is None or is_gone(self._app.pid) else None

    def wait(self, seconds):
        deadline = time.monotonic() + seconds
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(PROGRAM, seconds)
            time.sleep(0.05)
        return self._code

    def kill(self):
        if self.poll() is None:
            self._code = -9
            with suppress(psutil.NoSuchProcess):
                self._app.kill()
            self.wait(10)


class Detached(_Watched):
    def __init__(self, model, repo, arguments, notes):
        command = [PROGRAM, "--detach", *arguments, *BYPASS]
        started = subprocess.run(command, cwd=repo, env=environment(model), input="", capture_output=True, text=True)
        self._code, self._errors = started.returncode, started.stderr
        self._app = min(processes_of(Path.home()), key=lambda process: process.create_time(), default=None)

    def errors(self):
        return self._errors


class Screen(_Watched):
    """Its user says yes to every dialog, and leaves once nothing moves, unless the app says that work is running."""

    MODE = BYPASS

    def __init__(self, model, repo, arguments, notes):
        self._model, self._answers = model, True
        self._terminal = Terminal(model, repo, *arguments, *self.MODE, size=(30, 100))
        self._app = app_behind(self._terminal.child)
        self._user = threading.Thread(target=self._attend, daemon=True)
        self._user.start()

    def kill(self):
        super().kill()
        self._user.join()

    def errors(self):
        return self._terminal.text

    def _attend(self):
        terminal, requests, since = self._terminal, len(self._model.requests), math.inf
        with terminal, suppress(OSError):
            while self.poll() is None:
                terminal.drain(0.2)
                if "Quitting stops" in terminal.text:
                    self._answer("\x1b")
                elif UNARMED in terminal.text:
                    self._answer(DOWN)
                elif ARMED.search(terminal.text):
                    if self._answers:
                        self._answer("y")
                elif requests != len(self._model.requests) or (since == math.inf and "% context" in terminal.text):
                    requests, since = len(self._model.requests), time.monotonic()
                elif time.monotonic() - since > _QUIET_SECONDS:
                    terminal.send("\x15/exit\r")
                    since = time.monotonic()

    def _answer(self, key):
        """Only once, however slowly the app redraws."""
        terminal, drawn = self._terminal, len(self._terminal.output)
        terminal.send(key)
        wait_for(lambda: terminal.drain(0.3) or len(terminal.output) > drawn or self.poll() is not None)


class Dialogs(Screen):
    """The team's terms and each teammate's command are asked, and a kill waits for a dialog."""

    MODE = ()

    def __init__(self, *given):
        team_settings(permissions={"ask": ["Bash(echo *)"]})
        super().__init__(*given)

    def kill(self):
        self._answers = False
        deadline = time.monotonic() + _QUIET_SECONDS
        while self.poll() is None and not ARMED.search(self._terminal.text) and time.monotonic() < deadline:
            time.sleep(0.02)
        super().kill()


FRONTS = {"headless": Headless, "screen": Screen, "detached": Detached, "dialogs": Dialogs}


def wait_for_request(model, number, app):
    """Or for the end of the run."""
    wait_for(
        lambda: len(model.requests) >= number or app.poll() is not None,
        f"request {number}",
        app.errors,
        seconds=3 * PATIENCE_SECONDS,
    )


def run_with_kills(job, model, repo, notes, moments, front="headless"):
    """A moment is a number of further requests, and a delay, after which the app is killed. Returns the last run."""
    model.respond = job

    def launch():
        return FRONTS[front](model, repo, ["PLEASE", "--check", job.CHECK, *["-c"] * bool(model.requests)], notes)

    for requests, delay in moments:
        enough, app = len(model.requests) + requests, launch()
        try:
            wait_for_request(model, enough, app)
            time.sleep(delay)
        finally:
            app.kill()
    app = launch()
    try:
        app.wait(10 * PATIENCE_SECONDS)
    finally:
        app.kill()
    return app
