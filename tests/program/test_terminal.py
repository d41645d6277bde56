import re
import signal
import sys

import psutil

from tests.support.program import Terminal, app_behind, is_gone, run, wait_for
from tests.support.scripted_server import call

ARMED = "❯ y"


def test_the_main_job_from_prompt_to_resume(model, repo):
    (repo / "add.py").write_text("def add(a, b):\n    return a - b\n")
    model.script(
        call("read_file", path="add.py"),
        call("edit_file", path="add.py", old_text="a - b", new_text="a + b"),
        call("bash", command=f"{sys.executable} -c 'import add; print(\"sum\", add.add(2, 3))'"),
        "Fixed the **sign**.",
        "You are welcome.",
    )
    with Terminal(model, repo, cold=True) as terminal:
        terminal.expect("? for help")
        terminal.send("fix add\r")
        terminal.expect("return a + b", ARMED)
        assert "a - b" in (repo / "add.py").read_text()
        terminal.send("y")
        terminal.expect("import add", ARMED)
        terminal.send("\r")
        terminal.expect("Fixed the sign.", "? for help")
        terminal.send("/exit\r")
        assert terminal.wait_for_exit() == 0
    assert model.results()[0]["content"] == "sum 5"

    conversation = re.search(rb"Resume with: \S*tui-agent -r (\w+)", terminal.output)[1].decode()
    with Terminal(model, repo, "-r", conversation) as terminal:
        terminal.expect("Fixed the sign.", "? for help")
        terminal.send("thanks\r")
        terminal.expect("You are welcome.")
    assert "sum 5" in str(model.requests[-1])


def test_closing_the_terminal_ends_the_app_and_its_commands(model, repo):
    model.script(call("bash", command="sleep 60 & echo $! > pid; wait"))
    with Terminal(model, repo, "go", "--permission-mode", "bypassPermissions") as terminal:
        terminal.expect("sleep 60")
        sleeper = int(wait_for(lambda: (repo / "pid").exists() and (repo / "pid").read_text()))
        processes = [psutil.Process(pid) for pid in (sleeper, terminal.child.pid)]
        terminal.child.ptyproc.fileobj.close()
        wait_for(lambda: all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in processes))


def test_a_kill_during_the_users_own_first_command_leaves_a_conversation_that_opens(model, repo):
    with Terminal(model, repo, "!touch begun; sleep 60") as terminal:
        terminal.expect("sleep 60")
        wait_for((repo / "begun").exists)
        app = app_behind(terminal.child)
        terminal.child.kill(signal.SIGKILL)
        terminal.wait_for_exit()
        wait_for(lambda: is_gone(app.pid))
    model.script("Noted.")
    assert run(model, repo, "-p", "what happened?", "-c").stdout == "Noted.\n"
    assert "sleep 60\nThe app closed while this call ran" in model.last_text()
