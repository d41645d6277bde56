"""Generates a large git repository for the other benchmarks: `python -m benchmarks.large_repo FOLDER [FILES]`."""

import subprocess
import sys
from pathlib import Path

FILES_PER_FOLDER = 100


def generate(folder: Path, files: int = 50_000) -> None:
    """One packed commit on `main`, checked out, with files of about 600 bytes at `src/partP/moduleN.py`."""
    folder.mkdir(parents=True, exist_ok=True)

    def git(*arguments: str, stdin: bytes = b"") -> None:
        subprocess.run(["git", *arguments], cwd=folder, input=stdin, check=True)

    stream = ["commit refs/heads/main\ncommitter Benchmark <benchmark@example.com> 1700000000 +0000\ndata 6\nStart\n"]
    for number in range(files):
        text = "".join(f"def step_{number}_{line}(value):\n    return value + {line}\n\n\n" for line in range(12))
        path = f"src/part{number // FILES_PER_FOLDER}/module{number}.py"
        stream.append(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n")
    git("init", "--quiet", "--initial-branch=main")
    git("config", "user.name", "Benchmark")
    git("config", "user.email", "benchmark@example.com")
    git("fast-import", "--quiet", stdin="".join(stream).encode())
    git("reset", "--quiet", "--hard")


if __name__ == "__main__":
    generate(Path(sys.argv[1]), *map(int, sys.argv[2:3]))
