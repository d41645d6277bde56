import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from tests.support import program
from tests.support.lanes import lane
from tests.support.scripted_server import call
from tests.support.session import until
from tests.support.tool_calls import use
from tui_agent.config.folders import config_dir, user_settings_path
from tui_agent.protocol import events
from tui_agent.protocol.errors import UserError
from tui_agent.system.placeholders import occupied
from tui_agent.system.sandbox import Sandbox


def can_run():
    try:
        Sandbox(network=False, private=[], readable=[]).close()
    except UserError:
        return False
    return True


needs_sandbox = pytest.mark.skipif(not can_run(), reason="bubblewrap cannot run here")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))


def git(folder, *words):
    return subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True, text=True).stdout


async def script(session, text):
    """Runs it from a file, so that the sandbox is all that stands in its way."""
    write(session.engine.host.shown.workspace.root / "script.sh", text)
    return await use(session, "bash", command="bash script.sh")


@pytest.fixture
def confined(launch):
    return lambda **options: launch(**{"sandbox": True, "headless": True, **options})


@needs_sandbox
async def test_a_command_runs_unasked_and_writes_only_to_its_lane_and_a_private_temp(confined, repo, tmp_path):
    session = await confined()
    row = await use(session, "bash", command=f"mkdir src && cd src && touch made && echo kept >/tmp/{tmp_path.name}")
    assert (row.outcome, row.summary) == ("ok", "") and (repo / "src" / "made").exists()
    assert (await use(session, "bash", command=f"pwd; cat /tmp/{tmp_path.name}")).text == f"{repo}/src\nkept"
    assert not os.path.exists(f"/tmp/{tmp_path.name}")
    row = await use(session, "bash", command=f"touch ~/stray {tmp_path}/stray")
    assert row.outcome == "failed" and "outside_sandbox" in row.text
    assert not (Path.home() / "stray").exists() and not (tmp_path / "stray").exists()


@needs_sandbox
async def test_the_settings_of_the_launch_folder_cannot_be_changed(confined, repo):
    files = [repo / "pkg/.claude/settings.json", repo / "pkg/api/.mcp.json"]
    for file in files:
        write(file, {})
    session = await confined(folder=repo / "pkg/api")
    text = f"cd {repo}; touch pkg/api/made; for f in {files[0]} {files[1]}; do echo >$f; done; mv pkg moved"
    write(repo / "pkg/api/script.sh", text)
    await use(session, "bash", command="bash script.sh")
    assert (repo / "pkg/api/made").exists() and [file.read_text() for file in files] == ["{}", "{}"]


@needs_sandbox
@pytest.mark.parametrize("in_lane", [False, True])
async def test_git_hooks_and_the_files_that_grant_permissions_cannot_be_changed(confined, repo, in_lane):
    write(repo / "tools/hooks/pre-push", "true")
    write(repo / ".claude/settings.json", {})
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Start")
    git(repo, "config", "core.hooksPath", "tools/hooks")
    git(repo, "worktree", "add", "-q", "inner")
    root = repo / "inner" if in_lane else repo
    attempts = [
        *(f"echo x >>{name}" for name in (".git", ".git/config", ".hooks.json", ".mcp.json", ".env")),
        *(f"mv {name} {name}.old" for name in (".git", ".claude", "tools", "tools/hooks")),
        "echo x >.claude/settings.json",
        "echo x >tools/hooks/pre-commit",
        "mkdir -p .tui-agent && echo x >.tui-agent/settings.json",
        "rmdir .hooks.json",
        "git add script.sh",
        f"touch {repo if in_lane else repo / 'inner'}/stray",
    ]
    session, before = await confined(folder=root), set(os.listdir(root))
    tries = "\n".join(f"({each}) 2>/dev/null && echo 'passed: {each}'" for each in attempts)
    row = await script(session, f"{tries}\ntouch tools/fine; git log --format=%s; git status --short -- . ':!inner'")
    assert row.text == "Start\n?? script.sh\n?? tools/fine"
    await until(lambda: set(os.listdir(root)) == before | {"script.sh"})


@needs_sandbox
async def test_keys_cannot_be_read(confined, repo, monkeypatch):
    files = [repo / ".env", repo / ".env.local", Path.home() / ".ssh/id", Path.home() / ".netrc", config_dir() / "key"]
    for file in files:
        write(file, "VALUE=hidden\n")
    write(repo / ".env.example", "shown\n")
    write(repo / "deploy.pem", "hidden")
    monkeypatch.setenv("DEPLOY_TOKEN", "hidden")
    session = await confined()
    row = await script(session, f"cat {' '.join(map(str, files))} .env.example 2>/dev/null; echo $DEPLOY_TOKEN")
    assert row.text == "shown"
    assert (await use(session, "bash", command="cat deploy.pem")).outcome == "denied"


@needs_sandbox
@pytest.mark.parametrize(
    ("users", "projects", "reached"),
    [(None, None, False), (True, None, True), (True, False, False), (None, True, False)],
)
async def test_only_the_user_opens_the_network(confined, repo, users, projects, reached):
    write(user_settings_path(), {"sandbox": {"enabled": True, "network": users}})
    write(repo / ".tui-agent/settings.json", {"sandbox": {"enabled": False, "network": projects}})
    session = await confined(sandbox=False)
    with socket.create_server(("127.0.0.1", 0)) as server:
        row = await script(session, f"echo >/dev/tcp/127.0.0.1/{server.getsockname()[1]}")
    assert (row.outcome == "ok", "no network" in row.text) == (reached, not reached)


@needs_sandbox
async def test_rules_and_plan_mode_still_hold(confined, repo):
    write(user_settings_path(), {"permissions": {"deny": ["Bash(touch a)"], "ask": ["Bash(touch b)"]}})
    session = await confined()
    outcomes = [(await use(session, "bash", command=f"touch {name}")).outcome for name in "abc"]
    assert outcomes == ["denied", "denied", "ok"]
    planning = await confined(mode="plan")
    for command in ("touch d", f"ls {repo.parent}"):
        assert (await use(planning, "bash", command=command)).outcome == "denied"


@needs_sandbox
async def test_an_untrusted_project_can_confine_commands_but_not_spare_them_the_question(confined, repo):
    write(repo / ".tui-agent/settings.json", {"sandbox": True})
    session = await confined(sandbox=False, allowed_tools=("Bash(bash script.sh)",))
    assert (await use(session, "bash", command="touch made")).outcome == "denied"
    assert "Read-only" in (await script(session, "touch .git/made")).text


@needs_sandbox
async def test_commands_still_ask_where_a_granting_file_is_a_link(confined, repo):
    write(repo / "shared.json", {})
    (repo / ".mcp.json").symlink_to("shared.json")
    session = await confined()
    assert (await use(session, "bash", command="touch made")).outcome == "denied" and "still ask" in session.notices


@needs_sandbox
async def test_running_outside_always_asks(launch, model, tmp_path):
    session = await launch(sandbox=True, mode="bypassPermissions")
    model.script(call("bash", command=f"touch {tmp_path}/made", outside_sandbox=True), "Done.")
    session.submit("go")
    assert "outside the sandbox" in (await session.answer("yes")).subject
    await session.finished()
    assert (tmp_path / "made").exists()
    assert "Bad arguments" in (await use(await launch(), "bash", command="true", outside_sandbox=True)).text


@needs_sandbox
async def test_no_rule_is_offered_for_running_outside(launch, model):
    session = await launch(sandbox=True)
    model.script(call("bash", command="git commit -m x", outside_sandbox=True), "Done.")
    session.submit("go")
    ask = await session.answer("no")
    assert (ask.rules, ask.reason) == ((), "This would run outside the sandbox.")


@needs_sandbox
async def test_the_user_is_told_how_to_run_their_own_command_outside(launch, repo):
    session = await launch(sandbox=True)
    await session.say("!git commit --allow-empty -m Mine")
    assert "with !!" in session.rows[-1].text and "outside_sandbox" not in session.rows[-1].text
    await session.say("!!git commit --allow-empty -m Mine")
    assert session.rows[-1].subject.startswith("[outside the sandbox] git")
    assert git(repo, "log", "--format=%s", "-1") == "Mine\n"


async def test_a_doubled_mark_needs_no_sandbox(launch):
    session = await launch()
    await session.say("!!echo hi")
    assert (session.rows[-1].text, session.status.sandboxed) == ("hi", False)


@needs_sandbox
async def test_the_model_is_told_that_the_file_tools_see_another_tmp(confined, model, repo, tmp_path):
    session = await confined(mode="bypassPermissions")
    assert "a different /tmp" in (await use(session, "read_file", path=f"/tmp/{tmp_path.name}-absent")).text
    assert "/tmp, so" not in (await use(session, "write_file", path="a", content="a")).text


@needs_sandbox
async def test_jobs_and_leftovers_are_confined_and_end_with_the_app(confined, model, repo):
    session = await confined(headless=False)
    model.script("Seen.")
    assert (await use(session, "bash", command="sleep 300 >/dev/null 2>&1 &")).summary == "left job 1"
    await use(session, "background_run", command="echo 'touch .git/made' | bash")
    await session.until(lambda: session.heard(events.TurnEnded))
    assert "The sandbox may have blocked this" in model.last_text()
    assert (repo / ".mcp.json").is_dir(), "the leftover still needs its placeholder"

    def inside():
        return [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(repo)]

    assert inside()
    await session.quit()
    await until(lambda: not inside())
    assert os.listdir(repo) == [".git"]


async def test_another_apps_placeholders_count_as_absent_and_stay(launch, repo):
    with occupied(repo / ".hooks.json"), occupied(repo / ".mcp.json"), occupied(repo / ".env"):
        session = await launch(trust=True)
        assert (session.notices, len(os.listdir(repo))) == ("", 4)
    (repo / ".hooks.json").mkdir()
    with pytest.raises(UserError, match="not a regular file"):
        await launch()


@needs_sandbox
async def test_a_start_after_a_kill_clears_the_placeholders(launch, model, repo):
    (repo / ".claude").mkdir()
    model.script(call("bash", command="touch started; sleep 300"))
    app = program.start(model, repo, "--sandbox", "-p", "go")
    try:
        await until((repo / "started").exists)
    finally:
        app.kill()
        app.wait()
    assert (repo / ".hooks.json").is_dir()
    await launch()
    assert sorted(os.listdir(repo)) == [".claude", ".git", "started"]


@needs_sandbox
@pytest.mark.parametrize("from_a_script", [False, True])
async def test_set_ups_and_checks_are_confined_and_the_landing_still_commits(confined, model, repo, from_a_script):
    git(repo, "commit", "--allow-empty", "-qm", "Start")
    lanes = {"setup": f"touch {repo}/stray made", "check": f"! touch {repo}/stray", "autoLand": True}
    write(user_settings_path(), {"lanes": lanes})
    session = await confined()
    await until((await lane(session, "fern")).joinpath("made").exists)
    assert (await use(session, "bash", command="touch work")).outcome == "ok"
    if from_a_script:
        await session.quit()
        assert program.run(model, repo, "land", "fern", "--sandbox").returncode == 0
    else:
        await session.say("/land")
    await until((repo / "work").exists)
    assert "work" in git(repo, "ls-files") and not (repo / "stray").exists()


@needs_sandbox
async def test_a_timeout_ends_a_confined_command_and_hooks_are_not_confined(confined, tmp_path):
    hook = {"hooks": [{"type": "command", "command": f"touch {tmp_path}/hooked"}]}
    write(user_settings_path(), {"hooks": {"PreToolUse": [hook]}})
    assert (await use(await confined(), "bash", command="sleep 300", timeout=0.2)).summary == "timed out"
    assert (tmp_path / "hooked").exists()


@needs_sandbox
async def test_the_home_folder_is_refused(confined):
    with pytest.raises(UserError, match="cannot guard"):
        await confined(folder=Path.home())


@pytest.mark.skipif(sys.platform != "linux", reason="is refused before it looks")
@pytest.mark.parametrize(
    ("program", "reason"), [(None, "not on PATH"), ("echo no namespaces >&2; exit 1", "no namesp")]
)
async def test_it_refuses_to_start_where_it_cannot_run(confined, tmp_path, monkeypatch, program, reason):
    (folder := tmp_path / "bin").mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    if program:
        write(folder / "bwrap", f"#!/bin/sh\n{program}\n")
        (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(UserError, match=reason):
        await confined()


@pytest.mark.parametrize("value", ["yes", {"enable": True}, {"enabled": 1}])
async def test_a_wrong_setting_is_refused(launch, value):
    write(user_settings_path(), {"sandbox": value})
    with pytest.raises(UserError, match='"sandbox" must be'):
        await launch()


@needs_sandbox
async def test_a_plugins_scripts_can_be_read_but_not_what_it_has_stored(confined):
    write(Path.home() / ".claude/plugins/cache/shop/kit/1/run.sh", "shown")
    write(Path.home() / ".claude/plugins/data/kit/token", "hidden")
    row = await script(await confined(), "cat ~/.claude/plugins/cache/*/*/*/run.sh ~/.claude/plugins/data/kit/token")
    assert "shown" in row.text and "hidden" not in row.text


@needs_sandbox
async def test_keys_stay_unread_wherever_a_link_or_a_variable_puts_them(confined, repo, monkeypatch):
    home = Path.home()
    write(repo / "dotfiles/ssh/id", "hidden")
    write(repo / "dotfiles/netrc", "hidden")
    (home / ".ssh").symlink_to(repo / "dotfiles/ssh")
    (home / ".netrc").symlink_to(repo / "dotfiles/netrc")
    moved = [home / "xdg/gh/hosts.yml", home / "gpg/ring"]
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "xdg"))
    write(repo / "dotfiles/agent.json", {})
    config_dir().mkdir(parents=True)
    user_settings_path().symlink_to(repo / "dotfiles/agent.json")
    for file in moved:
        write(file, "hidden")
    monkeypatch.setenv("GNUPGHOME", str(home / "gpg"))
    for name in ("MYSQL_PWD", "DB_PASS", "SSHPASS", "GPG_PASSPHRASE", "SIGNING_KEYS"):
        monkeypatch.setenv(name, "hidden")
    monkeypatch.setenv("DATABASE_URL", "postgres://me:hidden@db.test/app")
    monkeypatch.setenv("CACHE_URL", "redis://shown.test:6379/a@b")
    session = await confined()
    await script(session, "mv dotfiles moved; echo x | tee dotfiles/ssh/config dotfiles/agent.json")
    row = await script(session, f"cat */ssh/id */netrc {' '.join(map(str, moved))}; env | grep -E 'hidden|shown'")
    assert "hidden" not in row.text and "shown.test" in row.text
    assert os.listdir(home / ".ssh") == ["id"] and user_settings_path().read_text() == "{}"


@needs_sandbox
async def test_files_that_git_reads_its_settings_from_cannot_be_changed(confined, repo):
    for name in ("team.gitconfig", "dotfiles/gitconfig"):
        write(repo / name, "[core]\nabbrev = 9\n")
    git(repo, "config", "--add", "include.path", "../team.gitconfig")
    git(repo, "config", "--add", "include.path", "../missing.gitconfig")
    git(repo, "config", "--add", "includeIf.onbranch:other.path", str(repo / "dotfiles/gitconfig"))
    names = "team.gitconfig dotfiles/gitconfig fine"
    tries = f"for name in {names}; do (echo >>$name) 2>/dev/null && echo $name; done; git status >/dev/null"
    row = await script(await confined(), tries)
    assert (row.outcome, row.text) == ("ok", "fine")


async def test_the_user_is_told_when_a_project_loosens_their_sandbox(launch, repo):
    write(user_settings_path(), {"sandbox": True})
    write(repo / ".tui-agent/settings.json", {"sandbox": False})
    assert "settings.json turns off the sandbox" in (await launch(trust=True)).notices


@needs_sandbox
async def test_a_conversation_resumed_without_its_sandbox_says_so_to_the_user_and_the_model(launch, model):
    model.script("One.", "Two.", "Three.")
    told = []
    for number, sandbox in enumerate((True, False, True)):
        session = await launch(sandbox=sandbox, **({"start": "latest"} if number else {}))
        told.append("not confined" in session.notices)
        await session.say("hi")
        await session.quit()
    assert told == [False, True, False]
    assert ["private /tmp" in str(request) for request in model.requests] == [True, False, True]


@pytest.mark.parametrize(("sandbox", "is_kept"), [(True, True), (False, False)])
async def test_a_prompt_stored_without_marks_is_kept_only_while_its_sandbox_is(launch, model, sandbox, is_kept):
    model.script("One.", "Two.")
    first = await launch(sandbox=True)
    await first.say("hi")
    history = first.engine.host.shown.history
    history.start_epoch(replace(history.prompt, marks=None), history.messages)
    await first.quit()
    second = await launch(sandbox=sandbox, start="latest")
    await second.say("hi")
    assert (second.engine.host.shown.history.prompt.marks is None) == is_kept
    assert ("not confined" in second.notices) != is_kept
