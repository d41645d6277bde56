"""A smudge filter that never ends, while a lane is made."""

import signal

import pytest

from tests.support import program
from tests.support.scripted_server import call
from tests.support.session import until
from tui_agent.system.git import Git


@pytest.fixture
def stuck_filter(repo, tmp_path):
    """Gives the filter's process id, once it runs."""
    (repo / ".gitattributes").write_text("file filter=slow\n")
    (repo / "file").write_text("text\n")
    (git := Git(repo)).run("add", ".")
    git.run("commit", "-m", "Start")
    pid = tmp_path / "filter"
    git.run("config", "filter.slow.smudge", f"echo $$ >{pid}; exec sleep 300")
    return lambda: pid.exists() and int(pid.read_text() or 0)


async def test_esc_ends_the_filter_and_leaves_no_half_made_lane(launch, model, repo, stuck_filter):
    session = await launch(mode="bypassPermissions")
    model.script([call("worktree_create", name="fern")])
    session.submit("go")
    await until(stuck_filter)
    await session.interrupt()
    await until(lambda: program.is_gone(stuck_filter()))
    git = Git(repo)
    assert len(git.run("worktree", "list").splitlines()) == 1 and not git.resolve("wt/fern")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_filter_and_the_lane_can_be_made_afterwards(model, repo, stuck_filter, number):
    arguments = ("-w", "fern", "-p", "go")
    with program.start(model, repo, *arguments) as app:
        try:
            pid = program.wait_for(stuck_filter)
            app.send_signal(number)
            assert app.wait(program.PATIENCE_SECONDS) in (128 + number, -signal.SIGKILL)
        finally:
            app.kill()
    program.wait_for(lambda: program.is_gone(pid) and not (repo / ".git/worktrees/fern").exists())
    Git(repo).run("config", "--unset", "filter.slow.smudge")
    model.script("Done.")
    assert program.run(model, repo, *arguments).stdout == "Done.\n"
