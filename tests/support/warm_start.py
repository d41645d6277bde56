"""The tests' side of `warm.py`. Only tests turn it on, so what a benchmark times is a real launch."""

import math
import os
import select
import signal
import subprocess
import sys
import tempfile
import termios
import threading
from contextlib import contextmanager, suppress

import pexpect
from ptyprocess import PtyProcess

from tests.support import warm
from tests.support.waiting import wait_for


class WarmStart:
    address = None

    @contextmanager
    def serving(self):
        with tempfile.TemporaryDirectory(prefix="warm-") as folder:
            env = {"PATH": os.defpath, "HOME": folder, "LANG": "C.UTF-8", "GIT_PYTHON_REFRESH": "quiet"}
            self.address = f"{os.path.realpath(folder)}/socket"
            argv = [sys.executable, "-P", warm.__file__, self.address]
            given = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "start_new_session": True}
            with subprocess.Popen(argv, cwd="/", env=env, **given) as server:
                assert server.wait() == 0
                yield

    def python(self):
        """Takes a script, `-m` and a module, or `-c` and a text."""
        return [sys.executable, "-IS", warm.__file__, self.address] if self.address else [sys.executable]

    def start(self, *arguments, cwd, env, stdout=None, stderr=None):
        """`Popen` of Python with no input. It has no stand-in, so a signal takes effect at once."""
        with open(os.devnull) as nothing:
            streams = [nothing.fileno(), stdout.fileno() if stdout else 1, stderr.fileno() if stderr else 2]
            if self.address:
                return _Fork(arguments, cwd, env, streams)
            argv = [sys.executable, *arguments]
            return subprocess.Popen(argv, cwd=cwd, env=env, stdin=nothing, stdout=stdout, stderr=stderr)

    def spawn(self, *arguments, cold=False, **options):
        """`pexpect.spawn` of Python."""
        return (_WarmSpawn if self.address and not cold else pexpect.spawn)(sys.executable, list(arguments), **options)

    def has_home(self, process, home):
        """Whether it is a fork that was given this home folder."""
        if self.address not in process.cmdline():
            return False
        return warm.badge(self.address, home) in [file.path for file in process.open_files()]


WARM_START = WarmStart()


class _Fork:
    """As much of `Popen` as tests use. It is the server's child, so the server says how it ended."""

    returncode = None

    def __init__(self, arguments, cwd, env, streams, takes_terminal=False):
        self.args = [os.fsdecode(word) for word in arguments]
        self._server, self.pid = warm.ask(WARM_START.address, self.args, str(cwd), env, streams, takes_terminal)
        # A test may ask on two threads, and the answer comes once.
        self._lock = threading.Lock()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wait()

    def poll(self):
        with self._lock:
            if self.returncode is None and select.select([self._server], [], [], 0)[0]:
                with self._server:
                    self.returncode = warm.hear(self._server)
        return self.returncode

    def wait(self, timeout=math.inf):
        try:
            wait_for(lambda: self.poll() is not None, seconds=timeout)
        except TimeoutError:
            raise subprocess.TimeoutExpired(self.args, timeout) from None
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class _WarmSpawn(pexpect.spawn):
    def _spawnpty(self, argv, *, env, cwd, dimensions=(24, 80), **_):
        ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, dimensions)
        fork = _Fork(argv[1:], cwd, env, [theirs] * 3, takes_terminal=True)
        os.close(theirs)
        return _ForkInTerminal(fork, ours)


class _ForkInTerminal(PtyProcess):
    def __init__(self, fork, terminal):
        super().__init__(fork.pid, terminal)
        self._fork = fork

    def isalive(self):
        if (code := self._fork.poll()) is not None:
            self.exitstatus, self.signalstatus = (code, None) if code >= 0 else (None, -code)
            self.terminated = True
        return code is None

    def wait(self):
        wait_for(lambda: not self.isalive(), "the program to end")
        return self.exitstatus
