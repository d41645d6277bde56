"""Reads a folder whole, to compare it with itself at another time."""

import os
import subprocess


def contents(folder):
    """Each path outside `.git` folders, with its mode and its bytes or link target."""
    found = {}
    for path in folder.iterdir():
        if path.name == ".git":
            continue
        data = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        found[path.name] = (path.lstat().st_mode, data)
        if data is None and path.is_dir():
            found |= {f"{path.name}/{name}": value for name, value in contents(path).items()}
    return found


def shell(folder, script):
    return subprocess.run(["bash", "-ec", script], cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
