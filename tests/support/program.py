"""Runs the installed `tui-agent`: in a pipe, or in a real pty behind a terminal emulator."""

import os
import subprocess
import sysconfig
import time
from contextlib import suppress
from pathlib import Path

import pexpect
import psutil
import pyte

from tests.support.waiting import PATIENCE_SECONDS, wait_for
from tests.support.warm_start import WARM_START

PROGRAM = str(Path(sysconfig.get_path("scripts")) / "tui-agent")


def environment(model):
    return {**os.environ, "ANTHROPIC_API_KEY": model.key, "ANTHROPIC_BASE_URL": model.url}


def command(*arguments, cold=False):
    """For a test that talks to the program through pipes. One that looks at its process needs it `cold`."""
    return [*(() if cold else WARM_START.python()), PROGRAM, *arguments]


def run(model, folder, *arguments, input="", env=None, cold=False):
    env = {**environment(model), **(env or {})}
    given = {"cwd": folder, "env": env, "input": input, "timeout": 2 * PATIENCE_SECONDS}
    return subprocess.run(command(*arguments, cold=cold), capture_output=True, text=True, **given)


def start(model, folder, *arguments, env=None, **streams):
    """For a test that signals the program. Returns what `Popen` would."""
    return WARM_START.start(PROGRAM, *arguments, cwd=folder, env={**environment(model), **(env or {})}, **streams)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def app_behind(launcher):
    return wait_for(psutil.Process(launcher.pid).children, "the launcher to start the app")[0]


def hang_up(child):
    """pexpect gives even a killed process only 0.1 s to go, which is too little on a busy machine."""
    with suppress(pexpect.ExceptionPexpect):
        child.close(force=True)
    wait_for(lambda: not child.isalive())


class Terminal:
    def __init__(self, model, folder, *arguments, size=(24, 80), cold=False):
        self._screen = pyte.Screen(size[1], size[0])
        self._stream = pyte.ByteStream(self._screen)
        self.output = b""
        given = {"cwd": folder, "env": environment(model), "dimensions": size}
        self.child = WARM_START.spawn(PROGRAM, *arguments, cold=cold, **given)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        hang_up(self.child)

    @property
    def text(self):
        # Not `display`, which measures the width of every cell at every look.
        columns, rows = range(self._screen.columns), map(self._screen.buffer.__getitem__, range(self._screen.lines))
        return "\n".join("".join([row[column].data for column in columns]) for row in rows)

    def expect(self, *texts):
        def shown():
            screen = self.text
            return all(text in screen for text in texts)

        def read():
            assert self._read(), f"The program ended before it showed {texts}:\n{self.text}"

        wait_for(shown, f"{texts} on the screen", lambda: self.text, pause=read)

    def until(self, condition, what=None, seconds=PATIENCE_SECONDS):
        """Keeps reading meanwhile, or the program would block on a full terminal."""
        return wait_for(condition, what, lambda: self.text, seconds, pause=lambda: self.drain(0.02))

    def send(self, keys):
        self.child.send(keys)

    def close(self):
        """As closing the window does."""
        self.child.ptyproc.fileobj.close()
        wait_for(lambda: not self.child.isalive())

    def drain(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._read()

    def wait_for_exit(self):
        wait_for(lambda: not self._read(), "the program to exit", lambda: self.text)
        return self.child.wait()

    def _read(self):
        try:
            data = self.child.read_nonblocking(65536, timeout=0.05)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.output += data
        self._stream.feed(data)
        return True
