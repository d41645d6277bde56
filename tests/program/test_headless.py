import json
import os
import random
import signal

import pytest

from tests.support.program import is_gone, run, start, wait_for
from tests.support.scripted_server import Status, call
from tui_agent.frontends.headless import _write

BYPASS = ("--permission-mode", "bypassPermissions")


def test_piped_input_joins_the_prompt_and_only_the_answer_is_printed(model, repo):
    model.script(["Looking.", call("bash", command="env > seen")], "The answer.")
    done = run(model, repo, "-p", "explain", "--allowedTools", "Bash", "Edit", input="\ufefflog line\r\n", cold=True)

    assert (done.returncode, done.stdout, done.stderr) == (0, "The answer.\n", "")
    assert model.last_text(0).startswith("log line\n\n\nexplain")
    assert model.key not in (repo / "seen").read_text()
    [listed] = json.loads(run(model, repo, "sessions", "--json").stdout)
    assert listed["title"] == "log line explain"


def test_stream_json_tells_the_whole_run(model, repo):
    model.script(call("bash", command="touch x"), "Could not.")
    done = run(model, repo, "-p", "go", "--output-format", "stream-json", "--verbose")

    init, *_, result = records = [json.loads(line) for line in done.stdout.splitlines()]
    assert [record["type"] for record in records] == ["system", "assistant", "user", "assistant", "result"]
    assert len({record["session_id"] for record in records}) == 1
    assert (init["cwd"], init["permissionMode"]) == (str(repo), "auto")
    assert (result["subtype"], result["result"], result["num_turns"]) == ("success", "Could not.", 2)
    assert (result["total_rounds"], result["total_failed_tool_calls"]) == (2, 1)
    assert result["permission_denials"][0]["tool_input"] == {"command": "touch x"}
    assert result["total_cost_usd"] == result["modelUsage"]["claude-opus-5-6"]["costUSD"] > 0


@pytest.mark.parametrize(
    ("reply", "subtype"),
    [(call("bash", command="ls"), "error_max_turns"), (Status(402, "billing_error"), "error_during_execution")],
)
def test_a_run_that_fails_says_so_in_json_and_exits_1(model, repo, reply, subtype):
    model.script(reply)
    done = run(model, repo, "-p", "go", "--output-format", "json", "--max-turns", "1")
    result = json.loads(done.stdout)
    assert (done.returncode, result["subtype"], result["is_error"]) == (1, subtype, True)
    assert result["errors"]


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--nope"], 2, "--nope"),
        (["-p"], 2, "needs a prompt"),
        (["hello"], 2, "needs a terminal"),
        (["-p", "x", "--max-turns", "0"], 2, "not above zero"),
        (["-p", "x", "--permission-mode", "wild"], 2, "acceptEdits"),
        (["-p", "x", "-C", "missing"], 2, "No such file"),
        (["-p", "x", "-C", "~nobody-at-all"], 2, "cannot work in"),
        (["-p", "x", "--disallowedTools", "Bash(rm"], 2, "Bash(rm"),
        (["-p", "x", "-r", "feed"], 1, "no conversation 'feed'"),
        (["-p", "x", "--base-url", "nowhere"], 1, "whole address"),
    ],
)
def test_wrong_usage_gets_one_clear_message(model, repo, arguments, code, cause):
    done = run(model, repo, *arguments)
    assert (done.returncode, done.stdout) == (code, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_bad_surroundings_get_one_clear_message(model, repo):
    def refusal(**given):
        done = run(model, repo, "-p", "x", **given)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        return done.stderr

    (repo / "file").touch()
    assert "file/tui-agent" in refusal(env={"XDG_STATE_HOME": str(repo / "file")})
    assert "ANTHROPIC_API_KEY" in refusal(env={"ANTHROPIC_API_KEY": "", "ANTHROPIC_BASE_URL": ""})
    assert "1,000,000" in refusal(input="x" * 1_000_001)
    assert "binary" in refusal(input="\0\1")
    (repo / ".tui-agent").mkdir()
    (repo / ".tui-agent/settings.json").write_text('{\n"model": }')
    assert "settings.json" in refusal()


def test_an_untrusted_folder_says_what_was_left_out(model, repo):
    (repo / ".env").write_text("MODEL_ID=from-dotenv\n")
    model.script("One.", "Two.")
    assert "MODEL_ID" in run(model, repo, "-p", "go").stderr
    assert run(model, repo, "-p", "go", "--trust").stderr == ""
    assert [request["model"] for request in model.requests] == ["claude-opus-5-6", "from-dotenv"]


@pytest.mark.parametrize(("number", "told"), [(signal.SIGKILL, "unknown"), (signal.SIGTERM, "Interrupted")])
def test_after_a_signal_no_process_survives_and_nothing_runs_twice(model, repo, number, told):
    model.script([call("bash", command="trap '' TERM; sleep 60 & echo $! >> pids; wait")] * 2, "Resumed.")
    with start(model, repo, "-p", "go", *BYPASS) as app:
        pid = int(wait_for(lambda: (repo / "pids").exists() and (repo / "pids").read_text()))
        app.send_signal(number)
    assert app.returncode == (-9 if number == signal.SIGKILL else 143)
    wait_for(lambda: is_gone(pid))

    assert run(model, repo, "-p", "go on", "-c", *BYPASS).stdout == "Resumed.\n"
    first, second = model.results()
    assert told in first["content"]
    assert "never started" in second["content"]
    assert (repo / "pids").read_text() == f"{pid}\n"


def test_kills_at_random_moments_lose_no_finished_message(model, repo):
    model.respond = lambda body: call("bash", command=f"echo {len(model.requests)} >> ran")
    moments = random.Random(7)
    for attempt in range(4):
        with start(model, repo, "-p", "go", *BYPASS, *["-c"] * bool(attempt)) as app:
            enough = len(model.requests) + moments.randint(2, 12)
            wait_for(lambda enough=enough: len(model.requests) >= enough)
            os.kill(app.pid, signal.SIGKILL)
    model.respond = lambda body: "Done."
    assert run(model, repo, "-p", "finish", "-c").returncode == 0

    ran = (repo / "ran").read_text().split()
    assert len(ran) == len(set(ran))
    assert all(f"echo {number} >> ran" in str(model.requests[-1]) for number in ran)


@pytest.mark.parametrize("piped", ["/trust", "!touch x"])
def test_piped_text_never_runs_as_a_command(model, repo, piped):
    model.script("Only text.")
    assert run(model, repo, "-p", input=piped).stdout == "Only text.\n"


def test_a_terminal_gets_no_control_or_direction_characters_and_a_pipe_gets_them_all():
    text = "a\x1b\x9b\u202e\u2066\u200fé"
    for (reader, writer), expected in ((os.openpty(), "aé"), (os.pipe(), text)):
        with open(reader, encoding="utf-8") as source, open(writer, "w", encoding="utf-8") as stream:
            _write(stream, text)
            assert source.readline() == f"{expected}\n"
