import os
import shutil
import sys
import threading

import pytest

from tests.support import program
from tests.support.program import is_gone
from tests.support.scripted_server import call, hold
from tests.support.session import until
from tests.support.tool_calls import use
from tui_agent.features import shell
from tui_agent.features.jobs import Jobs, log, tools
from tui_agent.protocol import events, ops

WAIT_FOR_GO = "until [ -e go ]; do sleep 0.01; done"
DAEMON = (
    f'{sys.executable} -Sc "import subprocess as s; '
    "print(s.Popen(['sleep', '300'], stdout=-3, stderr=-3, start_new_session=True).pid)\""
)


@pytest.fixture
async def session(launch):
    return await launch(mode="bypassPermissions")


def panel(session):
    return [event.panel for event in session.heard(events.PanelChanged) if event.panel.title == "Jobs"][-1]


def states(session):
    return {int(row.id): row.state for row in panel(session).rows}


def feature(session):
    return next(each for each in session.engine.host.shown.services.features if isinstance(each, Jobs))


def notices(model):
    return str(model.requests[-1]["messages"]).count("<job-ended")


async def last_line(session):
    return (await session.until(lambda: panel(session).rows and panel(session).rows[0].notes[1:]))[0]


async def test_the_end_of_a_job_wakes_its_idle_owner_once(session, model, repo):
    model.script(call("background_run", command=f"{WAIT_FOR_GO}; echo 2 failed; exit 3"), "I will wait.", "Seen.")
    await session.say("test it")
    assert "job 1" in model.results()[0]["content"]
    assert session.heard(events.LeavingCosts)[-1].text == "1 running job"
    assert "Job 1 (running" in feature(session).carry_over(session.engine.host.shown)
    (repo / "go").touch()
    await session.until(lambda: len(session.heard(events.TurnEnded)) == 2)
    assert "failed, exit 3" in model.last_text() and "\n2 failed\n" in model.last_text() and notices(model) == 1
    assert states(session) == {1: "failed"} and session.heard(events.LeavingCosts)[-1].text == ""


async def test_a_job_needs_the_same_consent_as_bash(launch, repo):
    session = await launch(headless=True, disallowed_tools=("Bash(ls *)",))
    for command in ("touch made", "ls -l"):
        assert (await use(session, "background_run", command=command)).outcome == "denied"
    assert states(session) == {}


async def test_checking_gives_only_what_is_new_and_stopping_needs_no_notice(session):
    await use(session, "background_run", command="echo $$; exec sleep 300")
    pid = await last_line(session)
    assert (await use(session, "check_background", job_id=1)).text.endswith(f"\n{pid}")
    assert (await use(session, "check_background", job_id="1")).text.endswith("(no new output)")
    assert "Job 1 (running" in (await use(session, "check_background")).text
    assert "no job '9'" in (await use(session, "stop_background", job_id="9")).text
    assert (await use(session, "stop_background", job_id="1")).summary == "stopped"
    assert is_gone(int(pid))
    assert not [item for item in session.engine.host.shown.inbox.items() if "job-ended" in item.text]


async def test_an_end_that_was_checked_is_not_told_again(session, model):
    ended = threading.Event()
    model.script(call("background_run", command=WAIT_FOR_GO), [hold(ended), call("check_background", job_id="1")], "Ok")
    session.submit("go")
    await until(model.holding.is_set)
    (session.engine.host.shown.workspace.root / "go").touch()
    await session.until(lambda: states(session) == {1: "completed"})
    ended.set()
    await session.finished()
    assert "completed, exit 0" in model.last_text() and notices(model) == 0


async def test_a_timeout_covers_what_the_job_left_running(session, model):
    model.script("Seen.")
    await use(session, "background_run", command="sleep 300 &", timeout=0.3)
    await session.until(lambda: session.heard(events.TurnEnded))
    assert "timed out" in model.last_text() and states(session) == {1: "timed out"}


@pytest.mark.parametrize(
    "command",
    [
        "sleep 300 & echo $!",
        "env -i sleep 300 >/dev/null 2>&1 & echo $!",
        pytest.param(
            "setsid sleep 300 >/dev/null 2>&1 & echo $!",
            marks=pytest.mark.skipif(not shutil.which("setsid"), reason="needs setsid"),
        ),
        "(sleep 0.05; while echo tick; do sleep 0.01; done) & echo $!",
        DAEMON,
    ],
)
async def test_a_process_left_behind_becomes_a_job(session, command):
    row = await use(session, "bash", command=command)
    pid = int(next(word for word in row.text.split() if word.isdigit()))
    assert row.summary == "left job 1" and states(session) == {1: "running"} and not is_gone(pid)
    await use(session, "stop_background", job_id="1")
    await until(lambda: is_gone(pid))


async def test_a_leftover_keeps_its_later_output_and_an_ordinary_command_leaves_nothing(session, model, repo):
    model.script("Seen.")
    assert (await use(session, "bash", command="yes | head -1; cat <(echo a)")).summary == ""
    await use(session, "bash", command=f"({WAIT_FOR_GO}; echo late) & echo early")
    (repo / "go").touch()
    await session.until(lambda: session.heard(events.TurnEnded))
    assert "early\nlate" in model.last_text() and states(session) == {1: "completed"}


@pytest.mark.parametrize("by_key", [True, False])
async def test_a_slow_command_moves_to_the_background(session, model, repo, monkeypatch, by_key):
    model.script(call("bash", command=f"echo begun; {WAIT_FOR_GO}; echo over"), "Waiting.", "Seen.")
    if not by_key:
        monkeypatch.setattr(shell, "DEFAULT_SECONDS", 0.1)
    session.submit("go")
    if by_key:
        await session.until(lambda: session.rows and session.rows[0].text)
        session.submit("/background")
    await session.finished()
    assert session.rows[0].summary == "now job 1"
    (repo / "go").touch()
    await session.until(lambda: len(session.heard(events.TurnEnded)) == 2)
    assert "exit 0" in model.last_text() and "begun\nover" in model.last_text()


async def test_a_flooding_job_keeps_its_head_and_tail_within_the_cap(session, model, monkeypatch):
    monkeypatch.setattr(log, "MAX_LOG_BYTES", 1_000_000)
    model.script("Seen.")
    await use(session, "background_run", command="echo first; yes tick | head -c 10000000; echo last")
    await session.until(lambda: session.heard(events.TurnEnded))
    text = (session.engine.host.shown.workspace.output_dir / "job-1.log").read_text()
    head, rest = text.split("\n[... ")
    dropped, tail = rest.split(" bytes dropped ...]\n")
    assert head.startswith("first\ntick") and tail.endswith("tick\nlast\n") and len(text) <= 1_000_000
    assert len(head) + int(dropped.replace(",", "")) + len(tail) == 10_000_011
    assert len(model.last_text()) < 5_000 and "earlier bytes are left out" in model.last_text()


async def test_the_job_of_a_subagent_passes_to_its_parent(session, model, repo):
    task = call("task", description="serve", prompt="Serve.")
    model.script(task, call("bash", command=f"{WAIT_FOR_GO} &"), "It runs.", "Good.", "Seen.")
    await session.say("go")
    assert "now yours" in model.last_text()
    (repo / "go").touch()
    await session.until(lambda: not model.unplayed)
    assert "Job 1 (completed" in model.last_text() and "Good." in str(model.requests[-1])


async def test_a_closed_conversation_hears_of_the_end_when_it_is_opened(session, model, repo):
    model.script(call("background_run", command=WAIT_FOR_GO), "Waiting.", "Seen.")
    await session.say("go")
    first = session.agent
    await session.say("/clear")
    (repo / "go").touch()
    await session.until(lambda: states(session) == {1: "completed"})
    assert "/jobs 1 opens" in session.notices
    await session.say(f"/resume {first}")
    assert session.notices.count("Job 1 (completed") == 2
    await session.say("and?")
    assert notices(model) == 1


async def test_only_the_jobs_of_a_dead_app_are_lost_and_their_owner_is_told_once(launch, model, repo):
    model.script(call("background_run", command="echo $$ >pid; exec sleep 300", timeout=300), "Waiting.", "A", "B")
    app = program.start(model, repo, "-p", "go", "--permission-mode", "bypassPermissions")
    try:
        await until(lambda: model.unplayed == 2 and (repo / "pid").exists() and (repo / "pid").read_text())
        other = await launch()
        assert len(feature(other).running_in(repo)) == 1 and feature(other).running_in(repo / "elsewhere") == []
        await other.say("/jobs stop 1")
        assert "another tui-agent" in other.notices
    finally:
        app.kill()
        app.wait()
    await until(lambda: is_gone(int((repo / "pid").read_text())))
    for _ in range(2):
        resumed = await launch(start="latest")
        await resumed.say("and?")
        await resumed.quit()
    assert notices(model) == 1 and "Job 1 (lost" in model.last_text(-2)
    assert feature(other).running_in(repo) == []


async def test_a_headless_run_waits_for_a_job_with_a_timeout_but_not_long_for_a_server(launch, model, monkeypatch):
    monkeypatch.setattr(tools, "HEADLESS_WAIT_SECONDS", 0.01)
    session = await launch(headless=True, mode="bypassPermissions")
    jobs = [call("background_run", command="sleep 300"), call("background_run", command=WAIT_FOR_GO, timeout=60)]
    model.script(jobs, "I will wait.", "It passed.")
    session.submit("go")
    await session.until(lambda: session.heard(events.TurnEnded))
    idle = len(session.heard(events.AllIdle))
    (session.engine.host.shown.workspace.root / "go").touch()
    assert (await session.finished()).text == "It passed." and len(session.heard(events.AllIdle)) == idle + 1
    await session.quit()
    assert states(session) == {1: "stopped", 2: "completed"}


async def test_the_log_follows_until_it_is_closed(session, repo):
    await use(session, "background_run", command=f"echo one; {WAIT_FOR_GO}; echo two; sleep 300")
    assert await last_line(session) == "one"
    await session.say("/jobs")
    (item,) = session.view.items
    assert "running" in item.detail and item.detail.endswith("one")
    await session.say(item.command)
    view = session.view
    assert view.text == "one\n"
    (repo / "go").touch()
    await session.until(lambda: session.heard(events.LogGrew))
    session.send(ops.CloseView(view.id))
    await session.say(view.actions[0].command)
    assert [grew.text for grew in session.heard(events.LogGrew)] == ["two\n"]
    assert "stopped, by the user" in session.heard(events.MenuChanged)[-1].menu.items[0].detail


async def test_a_restart_passes_the_gate_and_keeps_the_folder(launch, model, repo):
    os.mkdir(repo / "web")
    session = await launch()
    serve = call("background_run", command="touch started; sleep 300")
    model.script(call("bash", command="cd web"), serve, call("bash", command="cd .."), "Serving.")
    session.submit("go")
    await session.answer("yes")
    await session.finished()
    await until((repo / "web" / "started").exists)
    (repo / "web" / "started").unlink()
    for choice, expected in (("no", {1: "running"}), ("yes", {1: "stopped", 2: "running"})):
        session.submit("/jobs restart 1")
        await session.answer(choice)
        await session.finished()
        assert states(session) == expected
    await until((repo / "web" / "started").exists)


@pytest.mark.parametrize(("typed", "said"), [("/jobs 7", "no job 7"), ("/jobs stop", "Use /jobs")])
async def test_a_wrong_command_says_what_to_type(session, typed, said):
    await session.say(typed)
    assert said in session.notices


async def test_restarting_twice_leaves_one_copy(session):
    await use(session, "background_run", command="sleep 300")
    for _ in range(2):
        await session.say("/jobs restart 1")
    assert states(session) == {1: "stopped", 2: "stopped", 3: "running"}


async def test_an_end_that_cannot_be_stored_is_shown_and_stored_later(session, model, repo):
    model.script("Seen.")
    await use(session, "background_run", command=WAIT_FOR_GO)
    store = session.engine.host.shown.services.store
    store.execute("CREATE TEMP TRIGGER full BEFORE UPDATE ON jobs BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
    (repo / "go").touch()
    await session.until(lambda: "disk is full" in session.notices)
    assert states(session) == {1: "completed"} and session.heard(events.LeavingCosts)[-1].text == ""
    store.execute("DROP TRIGGER full")
    await session.say("/jobs")
    assert session.view.items[0].detail.startswith("completed") and notices(model) == 1


async def test_stopping_a_job_in_its_log_shows_there(session):
    await use(session, "background_run", command="sleep 300")
    await session.say("/jobs 1")
    assert "no output yet" in session.view.text
    await session.say(session.view.actions[0].command)
    assert "(stopped" in session.view.title and [action.label for action in session.view.actions] == ["restart"]


async def test_a_job_can_be_awaited_until_it_prints_a_line(session, model, monkeypatch):
    # These calls belong to no turn, so a job's end may start one.
    model.respond = lambda body: "Noted."
    command = f"echo booting; printf 'port '; sleep 0.05; printf '\\033[1m80\\033[0m\\r\\n'; {WAIT_FOR_GO}"
    row = await use(session, "background_run", command=command, wait_for=r"^port \d+$")
    assert "booting\nport 80\n[The output matched" in row.text
    assert "(no new output)" in (await use(session, "check_background", job_id=1)).text
    row = await use(session, "background_run", command="echo crash; exit 3", wait_for="port")
    assert row.outcome == "failed" and "exit 3" in row.text and "crash\n" in row.text
    assert "unclosed group" in (await use(session, "background_run", command="true", wait_for="(")).text
    monkeypatch.setattr(tools, "WAIT_SECONDS", 0.2)
    row = await use(session, "background_run", command=f"printf 'a%.0s' {{1..99}}; {WAIT_FOR_GO}", wait_for="(a+)+b")
    assert "has not matched" in row.text
    await session.until(lambda: states(session).get(3) == "running")
