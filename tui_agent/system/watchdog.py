"""Starts the app's commands, and ends them and all that they left behind when the app is gone, however it went.

It runs as a script in a session of its own, and serves a socket on stdin until the app's end closes. On Linux it is a
subreaper, so a daemon stays its descendant whatever that does to its session or environment. It imports nothing of
the app's, so that it starts fast and stays small.
"""

from __future__ import annotations

import errno
import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container

    from psutil import Process

GRACE_SECONDS = 1.0
GIT_PATIENCE_SECONDS = 0.5
"""How long a git call may go on once it is no longer wanted. Most finish, and leave nothing half done."""
HEADER_BYTES = 8
# An id is free for reuse once its group is empty. Ids go round in order, and cannot come round between two checks.
_CHECK_SECONDS = 0.2
_KILL_ROUNDS = 10
_PR_SET_CHILD_SUBREAPER = 36


def end_command(groups: set[int], tag: str, value: str) -> None:
    """Ends one command's groups and what `find` finds of it. Blocks."""
    _end(groups, lambda: find(groups, tag, value))


def find(sessions: Container[int], tag: str, value: str, skip: Container[int] = ()) -> list[Process]:
    """The processes in these sessions or with this mark in their environment, and their descendants."""
    return _families(lambda each: os.getsid(each.pid) in sessions or each.environ().get(tag) == value, skip)


def is_alive(process: Process) -> bool:
    """False too if its id now names another process."""
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _families(is_head: Callable[[Process], bool], skip: Container[int] = ()) -> list[Process]:
    import psutil

    found: list[Process] = []
    children: dict[int, list[Process]] = {}
    for pid in psutil.pids():
        if pid in skip:
            continue
        with suppress(psutil.Error, OSError):
            # Kernel threads, most of an idle machine, have no session. All that the app starts has one.
            if sys.platform == "linux" and not os.getsid(pid):
                continue
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
            if is_head(process):
                found.append(process)
    for process in found:
        found += children.pop(process.pid, ())
    return [process for process in set(found) if is_alive(process)]


def _end(groups: set[int], look: Callable[[], list[Process]]) -> None:
    """TERM, then KILL. It looks before each, since a child whose parent has died can no longer be traced.

    The groups stand still meanwhile, or a child that is born during the look could slip away unseen.
    """
    groups = _signal_groups(groups, signal.SIGSTOP)
    pending = look()
    groups = _signal_groups(_signal_groups(groups, signal.SIGTERM), signal.SIGCONT)
    for process in pending:
        with suppress(OSError):
            if is_alive(process) and os.getpgid(process.pid) not in groups:
                os.kill(process.pid, signal.SIGTERM)
    deadline = time.monotonic() + GRACE_SECONDS
    while pending and time.monotonic() < deadline:
        time.sleep(0.01)
        groups = _signal_groups(groups, 0)
        pending = [process for process in pending if is_alive(process)]
    if groups := _signal_groups(groups, signal.SIGSTOP):
        pending += look()
    _signal_groups(groups, signal.SIGKILL)
    # Looking again finds those that were forked in the meantime.
    for _ in range(_KILL_ROUNDS):
        if not (pending := [*filter(is_alive, pending), *look()]):
            break
        for process in pending:
            with suppress(OSError):
                os.kill(process.pid, signal.SIGKILL)


def _signal_groups(groups: set[int], number: int) -> set[int]:
    """Returns the groups that still exist."""
    reached = set()
    for group in groups:
        with suppress(OSError):
            os.killpg(group, number)
            reached.add(group)
    return reached


class _Watchdog:
    def __init__(self, tag: str, adopts: bool) -> None:
        self._tag = tag
        self._app = socket.socket(fileno=0)
        self._groups: dict[str, set[int]] = {}
        """By owner."""
        self._reports: dict[int, int] = {}
        """Where each running command's exit code goes."""
        self._folders: list[bytes] = []
        self._token = "" if adopts and _become_subreaper() else _open_token()

    def serve(self) -> None:
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        # A command would inherit an ignored signal, but not a handled one.
        for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        while True:
            ready = select.select([0, woken], [], [], _CHECK_SECONDS if self._groups else None)[0]
            if woken in ready:
                os.read(woken, 4096)
            self._reap()
            if 0 in ready and not self._take_request():
                return

    def finish(self) -> None:
        deadline = time.monotonic() + GIT_PATIENCE_SECONDS
        while "git" in self._groups and time.monotonic() < deadline:
            time.sleep(0.01)
            self._reap()
        self._sweep(None)
        self._reap()
        for folder in self._folders:
            import shutil

            shutil.rmtree(folder, ignore_errors=True)
        if self._token:
            os.unlink(self._token)

    def _take_request(self) -> bool:
        """False once the app is gone."""
        header, descriptors, _, _ = socket.recv_fds(self._app, HEADER_BYTES, 4)
        size, body = int.from_bytes(header), b""
        while len(body) < size and (part := self._app.recv(size - len(body))):
            body += part
        if not body or len(body) < size:
            return False
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        match marshal.loads(body):
            case ("start", owner, argv, cwd, env):
                self._start(owner, argv, cwd, env, descriptors)
            case ("watch", owner, group):
                self._groups.setdefault(owner, set()).add(group)
            case ("remove", folder):
                self._folders = [*filter(os.path.exists, self._folders), folder]
            case ("sweep", owner):
                self._sweep(owner)
                self._reap()
        for descriptor in descriptors:
            os.close(descriptor)
        return True

    def _start(self, owner: str, argv: list[bytes], cwd: bytes, env: dict[bytes, bytes], given: list[int]) -> None:
        """The report gets a line with the process id, or with minus the errno. The exit code follows on a second."""
        stdin, stdout, stderr, report = given
        try:
            # Not `posix_spawn`: a Python that was built for old systems, as conda's is, cannot start a session with it.
            child = subprocess.Popen(
                argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                close_fds=False,
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return _tell(report, -getattr(error, "errno", errno.EINVAL))
        # `_reap` collects it. With a code set, `subprocess` never takes the real one first.
        pid, child.returncode = child.pid, 0
        self._groups.setdefault(owner, set()).add(pid)
        self._reports[pid] = os.dup(report)
        return _tell(report, pid)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if report := self._reports.pop(ended[0], None):
                    code = os.waitstatus_to_exitcode(ended[1])
                    _tell(report, code if code >= 0 else 128 - code)
                    os.close(report)
        self._groups = {owner: left for owner, groups in self._groups.items() if (left := _signal_groups(groups, 0))}

    def _sweep(self, owner: str | None) -> None:
        """Ends what is the owner's or cannot be told to be another's; with no owner, everything."""
        import site

        site.main()  # Put off until now, when psutil is needed.
        import psutil

        ours = {group for each, groups in self._groups.items() if owner in (None, each) for group in groups}
        theirs = set().union(*self._groups.values()) - ours

        def is_ours(process: Process) -> bool:
            if (session := os.getsid(process.pid)) in theirs or process.pid == os.getpid():
                return False
            with suppress(psutil.AccessDenied):
                if mark := process.environ().get(self._tag):
                    return owner in (None, mark.partition(".")[0])
            if session in ours or process.ppid() == os.getpid():
                return True
            return bool(self._token) and any(file.path == self._token for file in process.open_files())

        _end(ours, lambda: _families(is_ours))


def _tell(report: int, number: int) -> None:
    with suppress(OSError):
        os.write(report, b"%d\n" % number)


def _become_subreaper() -> bool:
    with suppress(ImportError):  # Python can be built without it.
        import ctypes

        return not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    return False


def _open_token() -> str:
    """A file that every command inherits open. macOS hides some programs' environments, but not their open files."""
    import tempfile

    descriptor, path = tempfile.mkstemp(prefix="tui-agent-token-")
    os.set_inheritable(descriptor, True)
    return os.path.realpath(path)


if __name__ == "__main__":
    _watchdog = _Watchdog(sys.argv[1], adopts=sys.argv[2] == "linux")
    try:
        _watchdog.serve()
    finally:
        _watchdog.finish()
