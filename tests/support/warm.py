"""Runs a script, module or `-c` text in a fork of an interpreter that has loaded the SDK, the engine and the screen.

Those are most of a launch. A caller with pipes starts this file as a stand-in, through which the streams, the
folder, the environment, signals and the exit code pass. The fork outlives a killed stand-in by a moment, so a
caller that kills it, or gives it a terminal, uses `ask`. The fork is no child of the caller's, keeps the server's
locale and looks like the server in `ps`. Tests of those things, or of imports, start the program cold.
"""

import marshal
import os
import select
import signal
import socket
import sys
import zlib
from contextlib import suppress

LOADED_AHEAD = (
    "acp",
    "anthropic",
    "anyio._backends._asyncio",
    "dotenv",
    "git",
    "httpcore2",
    "pathspec",
    "psutil",
    "sqlite3",
    "tui_agent.cli",
    "tui_agent.engine.engine",
    "tui_agent.engine.handle",
    "tui_agent.engine.remote.listener",
    "tui_agent.frontends.headless",
    "tui_agent.models.anthropic_client",
    "wcmatch.glob",
    "yaml",
)
_NUMBER_BYTES = 8


def ask(address, argv, folder, environment, streams, takes_terminal=False):
    """Returns the connection and the fork's id. The exit code comes next, and hanging up kills the fork."""
    body = marshal.dumps((argv, folder, environment, takes_terminal))
    server = socket.socket(socket.AF_UNIX)
    server.connect(address)
    socket.send_fds(server, [_packed(len(body))], streams)
    server.sendall(body)
    return server, hear(server)


def hear(connection):
    if not (data := connection.recv(_NUMBER_BYTES, socket.MSG_WAITALL)):
        raise ConnectionError("the server of warm starts is gone")
    return int.from_bytes(data, signed=True)


def badge(address, home):
    """The file that a fork with this home folder keeps open, since other processes see only the server's variables."""
    return f"{address}-{zlib.crc32(os.fsencode(home))}-{os.path.basename(home)}"


def _packed(number):
    return number.to_bytes(_NUMBER_BYTES, signed=True)


def _stand_in(address, *argv):
    folder = os.getcwd()
    os.chdir("/")
    passed_on = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
    # The fork may be at work before the handlers are set.
    signal.pthread_sigmask(signal.SIG_BLOCK, passed_on)
    server, _ = ask(address, argv, folder, dict(os.environ), [0, 1, 2])
    os.closerange(0, 3)
    for number in passed_on:
        signal.signal(number, lambda number, _: server.send(bytes([number])))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, passed_on)
    if (code := hear(server)) < 0:
        if -code in passed_on:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def _signal_from(caller):
    """None if it has hung up."""
    with suppress(ConnectionError, IndexError):
        return caller.recv(1)[0]
    return None


def _serve(listener):
    """Until its input ends. Returns only in a fork, with that one's request."""
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    running = {}
    while True:
        ready = select.select([0, woken, listener, *running], [], [])[0]
        if woken in ready:
            woken.recv(4096)
        for caller, pid in list(running.items()):
            if 0 in ready or caller in ready:
                number = None if 0 in ready else _signal_from(caller)
                os.kill(pid, number or signal.SIGKILL)
                if not number:
                    os.waitpid(running.pop(caller), 0)
                    caller.close()
                    continue
            if (ended := os.waitpid(pid, os.WNOHANG))[0]:
                del running[caller]
                with caller, suppress(OSError):
                    caller.send(_packed(os.waitstatus_to_exitcode(ended[1])))
        if 0 in ready:
            os._exit(0)
        if listener not in ready:
            continue
        caller = listener.accept()[0]
        header, streams, _, _ = socket.recv_fds(caller, _NUMBER_BYTES, 3)
        body = caller.recv(int.from_bytes(header), socket.MSG_WAITALL) if header else b""
        if not (pid := os.fork()):
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for each in (woken, wake, listener, caller, *running):
                each.close()
            return streams, *marshal.loads(body)
        running[caller] = pid
        for descriptor in streams:
            os.close(descriptor)
        with suppress(OSError):
            caller.send(_packed(pid))


def _renew_tag():
    """Made at import. If forks shared it, the watchdog of one would end the commands of another."""
    old = sys.modules["tui_agent.system.processes"].TAG
    new = f"{old}_{os.getpid()}"
    for name, module in sys.modules.items():
        if name.startswith("tui_agent.") and vars(module).get("TAG") is old:
            module.TAG = new


def _become(address, streams, argv, folder, environment, takes_terminal):
    import runpy

    if takes_terminal:
        os.login_tty(os.dup(streams[0]))
    for number, (name, descriptor) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(descriptor, number)
        os.close(descriptor)
        given = {"errors": getattr(sys, name).errors, "buffering": 1 if name == "stderr" else -1}
        stream = open(number, "w" if number else "r", closefd=False, **given)  # noqa: SIM115
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    os.open(badge(address, environment["HOME"]), os.O_CREAT)
    _renew_tag()
    sys.orig_argv = [sys.executable, *argv]
    if argv[0] == "-m":
        sys.argv, sys.path = list(argv[1:]), [folder, *sys.path]
        runpy.run_module(argv[1], run_name="__main__", alter_sys=True)
    elif argv[0] == "-c":
        sys.argv, sys.path = [argv[0], *argv[2:]], [folder, *sys.path]
        exec(argv[1], {"__name__": "__main__"})
    else:
        sys.argv = list(argv)
        runpy.run_path(argv[0], run_name="__main__")


def _load():
    import gc

    gc.disable()
    for name in LOADED_AHEAD:
        __import__(name)
    from tui_agent.agent import prompt, tool
    from tui_agent.frontends.tui import launch

    with launch._default_environment(launch._TEXTUAL_SETTINGS):
        __import__("tui_agent.frontends.tui.app")
        __import__("tui_agent.frontends.tui.terminal")
    for arguments in tool.Arguments.__subclasses__():
        prompt._schema_of(arguments)
    gc.freeze()
    gc.enable()


def _start_server(address):
    listener = socket.create_server(address, family=socket.AF_UNIX)
    # The parent's exit tells the caller that it listens, and leaves it no child to trip over.
    if os.fork():
        os._exit(0)
    # Most runs of a few tests launch nothing.
    if 0 not in select.select([0, listener], [], [])[0]:
        _load()
        _become(address, *_serve(listener))


if __name__ == "__main__":
    (_stand_in if sys.argv[2:] else _start_server)(*sys.argv[1:])
