"""A throwaway repository, home folder and scripted model, with nothing of this machine's."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from tests.support.scripted_server import ScriptedServer
from tests.support.teamwork import commit, git


@contextmanager
def scratch_project() -> Iterator[tuple[ScriptedServer, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n")
        clean = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "TERM": "xterm-256color"}
        with patch.dict(os.environ, {**clean, "GIT_CONFIG_NOSYSTEM": "1"}, clear=True), ScriptedServer() as model:
            (repo := home / "repo").mkdir()
            git(repo, "init", "-q", "-b", "main")
            commit(repo, list="")
            yield model, repo
