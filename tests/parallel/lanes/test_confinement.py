"""Lanes and undo under the sandbox."""

import pytest

from tests.features.test_sandbox import needs_sandbox
from tests.parallel.site import script, write
from tests.support.lanes import folder
from tests.support.scripted_server import call
from tests.support.tool_calls import use

pytestmark = [needs_sandbox, pytest.mark.usefixtures("first_commit")]


async def test_a_landing_runs_no_program_of_the_lane_outside_the_sandbox(launch, repo, tmp_path):
    session = await launch(sandbox=True, headless=True, worktree="fern", mode="bypassPermissions")
    script(repo / ".git/hooks/pre-commit", "ls")
    for name in ("git", "ls"):
        script(folder(session) / "node_modules/.bin" / name, f": > {tmp_path}/unconfined")
    row = await use(session, "worktree_closeout", name="fern", action="land")
    assert not (tmp_path / "unconfined").exists() and row.summary == "landed, unchecked"


async def test_the_command_for_a_held_landing_keeps_the_check_and_the_sandbox(launch):
    session = await launch(sandbox=True, headless=True, worktree="fern", check="test -f b")
    write(folder(session), {"b": "b"})
    row = await use(session, "worktree_closeout", name="fern", action="land")
    assert "`tui-agent land fern --check 'test -f b' --sandbox`" in row.text


async def test_a_check_that_the_sandbox_blocks_says_so(launch, repo):
    session = await launch(sandbox=True, headless=True, worktree="fern", check=f"touch {repo}/stray")
    write(folder(session), {"b": "b"})
    row = await use(session, "worktree_closeout", name="fern", action="land")
    assert "ran in the sandbox" in row.text and not (repo / "stray").exists()


async def test_undo_leaves_the_placeholders_that_guard_a_running_job(launch, model, repo):
    session = await launch(sandbox=True)
    # A write at a moment of its own might count as the user's, and bring a question.
    model.script(call("background_run", command="sleep 600; touch log"), call("bash", command="touch work"), "Started.")
    await session.say("start it")
    await session.say("/undo")
    assert not (repo / "work").exists() and (repo / ".claude").is_dir() and ".claude" not in session.notices
