import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.chaos import Run, can_mount, run_apart
from tests.support.scripted_server import ScriptedServer
from tests.support.teamwork import commit, git

KILL, MODEL, DISK = 3, 4, 188
"""The disk fills before any landing. docs/performance.md has what can happen during one."""


def test_a_job_whose_model_fails_is_resumed_with_nothing_lost(tmp_path):
    with ScriptedServer() as model:
        run = Run(MODEL, model, tmp_path)
        assert run.play() == []
    assert "429 for an hour" in run.upsets


def test_a_job_whose_disk_fills_is_resumed_with_nothing_lost(tmp_path):
    if not can_mount(tmp_path):
        pytest.skip("this system lets no user mount a tmpfs")
    outcome = run_apart(DISK, tmp_path)
    assert outcome["faults"] == []
    assert len(outcome["upsets"]) > 1


def test_a_killed_job_is_resumed_with_nothing_lost_and_each_kind_of_harm_would_show(tmp_path):
    with ScriptedServer() as model:
        run = Run(KILL, model, tmp_path)
        assert run.play() == []
        assert "exit -9" in run.upsets
        witness = run.witness

        witness.respond(next(body for body in model.requests if "is yours" in str(body["messages"][-1])))
        model.admit("/v1/messages", {"authorization": f"Bearer {model.key}"}, b"{")
        with subprocess.Popen(["sleep", "60"]):
            witness.look_after_exit(seconds=0)
        git(run.repo, "reset", "-q", "--hard", "HEAD~")
        commit(run.repo, other="")
        with closing(sqlite3.connect(witness.store, isolation_level=None)) as store:
            store.execute("DELETE FROM entries WHERE id = 2")
            store.execute("UPDATE tasks SET status = 'pending' WHERE id = 1")
            store.execute("PRAGMA writable_schema = ON")
            store.execute("DELETE FROM sqlite_master WHERE name = 'blocks_by_agent'")

        assert {fault.partition(":")[0] for fault in witness.faults()} == {
            "done twice",
            "invalid request",
            "orphan process",
            "lost commit",
            "unchecked commit",
            "lost message of lead",
            "unfinished task",
            "damaged store",
            "each task should be one commit",
        }
