import json
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.aftermath import processes_of
from tests.support.program import Terminal, app_behind, is_gone, run, wait_for
from tests.support.scripted_server import Reply, call, hold
from tests.support.teamwork import Job, commit, faults_after, speaker, texts

ARMED = "❯ y"
BYPASS = ("--permission-mode", "bypassPermissions")
WIDE = (45, 160)


@pytest.fixture(autouse=True)
def nothing_outlives_the_test():
    yield
    for process in processes_of(Path.home()):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def sessions(model, repo):
    return json.loads(run(model, repo, "sessions", "--json").stdout)


def wait_until_all_is_gone():
    # Each look reads every process of the machine.
    wait_for(lambda: not processes_of(Path.home()), pause=lambda: time.sleep(0.1))


def test_a_team_outlives_its_terminal_and_every_task_lands_once(model, repo):
    commit(repo, list="")
    job, go_on = Job(3, 2, clashing=(1, 2)), threading.Event()

    def respond(body):
        told = "\n".join(texts(body))
        if speaker(body) != "lead" and "Task #1 is yours" in told and "WRITTEN" not in told and not go_on.is_set():
            return Reply("Begun, ", hold(go_on), "and ended.", job(body))
        if "Task #3 is yours" in told and "third-ran" not in told:
            return call("bash", command=f"{sys.executable} -c 'print(\"third-ran\")'")
        return job(body)

    model.respond = respond
    allowed = ("--allowedTools", "Bash(echo *)", "Bash(mv *)", "Bash(sort *)", "Edit")
    with Terminal(model, repo, "PLEASE", "--check", job.CHECK, "--max-budget-usd", "50", *allowed, size=WIDE) as first:
        first.expect("Start this team", "Keep working if you leave", ARMED)
        first.send("y")
        first.until(lambda: model.holding.is_set())
        first.close()
    go_on.set()
    wait_for(lambda: (repo / "part1").exists() and (repo / "part2").exists())
    assert wait_for(lambda: [(each["running"], each["waiting"]) for each in sessions(model, repo)] == [(True, 1)])

    with Terminal(model, repo, "--attach", size=WIDE) as second:
        second.expect("third-ran", ARMED)
        second.send("y")
        second.until(lambda: (repo / "part3").exists())
        second.close()
    wait_until_all_is_gone()
    assert faults_after(job, repo) == [] and not model.client_left.is_set()


def test_detach_gives_the_shell_back_and_the_engine_exits_when_the_work_is_done(model, repo):
    model.script(call("bash", command="until test -e go; do sleep 0.05; done; echo finished-well"), "All done.")
    with Terminal(model, repo, "work", *BYPASS) as terminal:
        terminal.expect("until test")
        terminal.send("/detach\r")
        assert terminal.wait_for_exit() == 0
    conversation = re.search(rb"Still running.* --attach (\w+)", terminal.output)[1].decode()
    with Terminal(model, repo, "-c") as terminal:
        terminal.expect("until test", "esc to interrupt")
        terminal.send("/exit\r")
        terminal.expect("Quitting stops", "detach")
        terminal.send("d")
        assert terminal.wait_for_exit() == 0
    with Terminal(model, repo, size=WIDE) as terminal:
        terminal.expect("“work” is running in this project", f"--attach {conversation}")
        terminal.send("/resume\r")
        terminal.expect(f"{conversation}  running")
        terminal.send("\r")
        terminal.expect("until test", "esc to interrupt")

    (repo / "go").touch()
    wait_until_all_is_gone()
    assert model.results()[0]["content"] == "finished-well"
    with Terminal(model, repo, "--attach", conversation) as terminal:
        terminal.expect("All done.", "While you were away", "1 turn finished")


def test_a_detached_start_is_stopped_cleanly_or_killed_and_leaves_no_process(model, repo, tmp_path):
    deep = {"XDG_STATE_HOME": str(tmp_path / ("long" * 30))}

    def start(name, *arguments):
        model.script(call("bash", command=f"echo $$ > {name}; sleep 60"))
        started = run(model, repo, "--detach", "sleep", *BYPASS, *arguments, env=deep)
        assert (started.returncode, started.stderr) == (0, "")
        wait_for(lambda: (repo / name).exists() and (repo / name).read_text())
        return started.stdout.split()[-1], psutil.Process(int((repo / name).read_text()))

    conversation, sleeper = start("first")
    assert f"{conversation}" in run(model, repo, "sessions", env=deep).stdout.partition("[running]")[0]
    assert run(model, repo, "sessions", "stop", conversation, env=deep).stdout.startswith("Stopped.")
    assert is_gone(sleeper.pid)

    _, sleeper = start("second", "-c")
    engine = sleeper.parent().parent()
    assert engine in processes_of(Path.home())
    engine.kill()
    wait_until_all_is_gone()
    model.script("Noted.")
    assert run(model, repo, "--detach", "what happened?", "-c", env=deep).returncode == 0
    wait_until_all_is_gone()
    assert "The app closed while this call ran" in str(model.requests[-1])


def test_a_detached_start_that_cannot_work_says_so_and_leaves_nothing(model, repo):
    refused = run(model, repo, "--detach", "go", env={"ANTHROPIC_API_KEY": "", "ANTHROPIC_BASE_URL": ""})
    assert refused.returncode == 1 and "no API key" in refused.stderr
    assert run(model, repo, "--detach").returncode == 2
    wait_until_all_is_gone()


def test_ctrl_c_in_the_editor_spares_the_app_and_an_interrupt_from_kill_ends_it(model, repo, monkeypatch):
    monkeypatch.setenv("EDITOR", "sh -c 'echo EDITING; exec sleep 60'")
    with Terminal(model, repo) as terminal:
        terminal.expect("% context")
        terminal.send("\x07")
        terminal.expect("EDITING")
        # So the launcher hears of the key only when the screen is back.
        terminal.child.kill(signal.SIGSTOP)
        terminal.send("\x03")
        terminal.expect("ended with code")
        terminal.child.kill(signal.SIGCONT)
        terminal.send("/cost\r")
        terminal.expect("Cost at list prices")
        terminal.child.kill(signal.SIGINT)
        assert terminal.wait_for_exit() == 0


def test_the_launcher_passes_on_job_control_and_its_death_ends_the_app(model, repo):
    with Terminal(model, repo) as terminal:
        terminal.expect("context")
        both = (psutil.Process(terminal.child.pid), app_behind(terminal.child))
        for number, is_stopped in ((signal.SIGTSTP, True), (signal.SIGCONT, False)):
            terminal.child.kill(number)
            wanted = [is_stopped] * 2
            terminal.until(lambda w=wanted: [p.status() == psutil.STATUS_STOPPED for p in both] == w)
        terminal.until(lambda: b"? for help" in terminal.output.rpartition(b"\x1b[?1049l")[2])
        terminal.child.kill(signal.SIGKILL)
        wait_until_all_is_gone()


def test_a_detached_start_returns_though_a_question_comes_before_its_prompt(model, repo):
    commit(repo, list="")
    (repo / "list").write_text("uncommitted")
    model.script("In the lane.")
    assert run(model, repo, "--detach", "go", "-w", "fern").stdout.startswith("Still running.")
    with Terminal(model, repo, "--attach") as terminal:
        terminal.expect("uncommitted changes", "❯ 1")
        terminal.send("\r")
        terminal.expect("In the lane.")
    wait_until_all_is_gone()
