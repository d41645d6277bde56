"""The project's private git store. It holds only blobs, so no attribute, filter, hook or signer ever applies."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tui_agent.protocol.errors import UserError

REPACK_AFTER_BYTES = 250 * 10**6
REPACK_AFTER_FILES = 5_000
_PIPE = subprocess.PIPE


class Unavailable(UserError):
    """Checkpoints cannot work here, and trying again will not help."""


class Objects:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._git_dir = folder / "git"
        self._packed_size = folder / "packed-size"

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keeps other threads and processes from repacking."""
        if not shutil.which("git"):
            raise Unavailable("git is not installed.")
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            if not self._git_dir.exists():
                self._create()
            yield

    @contextmanager
    def saving(self) -> Iterator[Callable[[bytes], str]]:
        """Yields a function that saves bytes and returns their id. They are safe once the block has ended."""
        with self._process("-c", "pack.compression=1", "fast-import", "--quiet", "--depth=0") as git:

            def save(data: bytes) -> str:
                assert git.stdin
                git.stdin.writelines((b"blob\ndata %d\n" % len(data), data))
                return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()

            yield save

    @contextmanager
    def loading(self) -> Iterator[Callable[[str], bytes]]:
        with self._process("cat-file", "--batch") as git:

            def load(blob: str) -> bytes:
                assert git.stdin and git.stdout
                git.stdin.write(f"{blob}\n".encode())
                git.stdin.flush()
                header = git.stdout.readline().split()
                if len(header) != 3 or len(data := git.stdout.read(int(header[2]) + 1)) <= int(header[2]):
                    raise OSError(0, "its saved copy is missing")
                return data[:-1]

            yield load

    def ignored(self, root: Path, paths: Sequence[str]) -> set[str]:
        """Those that a `.gitignore` or the repository's exclude file names. Works in a plain folder too."""
        if not paths:
            return set()
        excludes = root / ".git/info/exclude"
        options = (
            "-C",
            str(root),
            "--work-tree=.",
            "-c",
            f"core.excludesFile={excludes if excludes.is_file() else ''}",
        )
        # The prefix keeps a leading colon from being read as pathspec magic.
        asked = os.fsencode("".join(f"./{path}\0" for path in paths))
        answer = self._run(*options, "check-ignore", "--no-index", "--stdin", "-z", input=asked, fine=(0, 1))
        return {path[2:] for path in os.fsdecode(answer).split("\0") if path}

    def repack_if_grown(self, needed: Callable[[], Iterable[str]]) -> None:
        """Drops every blob but the needed ones. While the store is in use, it leaves that for the next time."""
        with (self._folder / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            objects = self._git_dir / "objects"
            files = list(objects.glob("*/*"))
            size = sum(file.stat().st_size for file in files)
            packed = int(self._packed_size.read_text() or 0) if self._packed_size.exists() else 0
            if size - packed < REPACK_AFTER_BYTES and len(files) < REPACK_AFTER_FILES:
                return
            ids = "".join(f"{blob}\n" for blob in set(needed())).encode()
            name = self._run("pack-objects", "-q", "--window=0", str(objects / "pack/pack"), input=ids).decode().strip()
            for file in files:
                if file.stem != f"pack-{name}":
                    file.unlink(missing_ok=True)
            self._packed_size.write_text(str((objects / f"pack/pack-{name}.pack").stat().st_size))

    def _create(self) -> None:
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            fresh = Path(scratch, "git")
            self._run(f"--git-dir={fresh}", "init", "-q", "--bare", "--template=")
            # Another process may have been quicker.
            with suppress(OSError):
                fresh.rename(self._git_dir)

    def _start(self, arguments: Sequence[str]) -> subprocess.Popen[bytes]:
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_DIR": str(self._git_dir),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        # In a session of its own, so that Ctrl+C on a `-p` run spares the last checkpoint.
        return subprocess.Popen(
            ["git", *arguments],
            cwd=self._folder,
            env=environment,
            stdin=_PIPE,
            stdout=_PIPE,
            stderr=_PIPE,
            start_new_session=True,
        )

    def _run(self, *arguments: str, input: bytes = b"", fine: Sequence[int] = (0,)) -> bytes:
        with self._start(arguments) as git:
            return _finish(git, input, fine)

    @contextmanager
    def _process(self, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
        with self._start(arguments) as git:
            # When git has died, what it said is more use than the broken pipe.
            with suppress(BrokenPipeError):
                yield git
            _finish(git, b"", (0,))


def _finish(git: subprocess.Popen[bytes], input: bytes, fine: Sequence[int]) -> bytes:
    output, errors = git.communicate(input)
    if git.returncode not in fine:
        complaint = errors.decode(errors="replace").strip().partition("\n")[0]
        raise UserError(f"git failed in the checkpoint store: {complaint or f'exit {git.returncode}'}")
    return output
