import json
import threading
import time

import pytest

from tests.support.program import run, start, wait_for
from tests.support.scripted_server import call, hold, think
from tests.support.trees import contents, shell
from tui_agent.config.folders import state_dir
from tui_agent.features.undo import scan, wording
from tui_agent.protocol import events, ops

BYPASS = "bypassPermissions"


async def work(session, model, command, prompt="work"):
    model.script(call("bash", command=command), "Done.")
    return await session.say(prompt)


async def after_a_turn(launch, model, command):
    """Resumed, so that the turn's last checkpoint is taken."""
    session = await launch(mode=BYPASS)
    await work(session, model, command)
    await session.quit()
    return await launch(mode=BYPASS, start="latest")


async def test_turns_and_the_users_commands_undo_one_at_a_time_in_a_plain_folder(launch, model, repo):
    shell(repo, "rm -rf .git; echo one > a")
    session = await launch(mode=BYPASS)
    await work(session, model, "echo two > a")
    await session.say("!rm a")
    await work(session, model, "true; cat a")
    await session.say("/undo")
    assert (repo / "a").read_text() == "two\n"
    assert "Undid “!rm a”.\nRestored: a" in session.notices
    await session.say("/undo")
    assert (repo / "a").read_text() == "one\n"
    await session.say("/undo")
    assert "nothing to undo" in session.notices
    await session.say("/redo")
    assert (repo / "a").read_text() == "two\n"
    await work(session, model, "ls")
    assert "The user ran undo" in str(model.requests[-1])


async def test_the_report_tells_a_created_file_and_an_undo_that_left_everything(launch, repo):
    session = await launch()
    for text in ("!echo one > new", "/undo", "/redo"):
        await session.say(text)
    assert "Redid “!echo one > new”.\nCreated: new" in session.notices
    shell(repo, "echo mine > new")
    session.submit("/undo")
    await session.answer("yes", wording.KEEP)
    await session.finished()
    assert "No file of “!echo one > new” was undone." in session.notices


async def test_an_archive_of_a_file_that_no_checkpoint_held_is_asked_about(launch, model, repo):
    shell(repo, "echo data/ > .gitignore; mkdir -p data/deep; seq 210 | split -l1 - data/deep/")
    session = await after_a_turn(launch, model, "tar --remove-files -cf a.tar data/deep/aa")
    session.submit("/undo")
    await session.answer("yes", wording.KEEP)
    await session.finished()
    assert "only copy of something that the turn moved: a.tar" in session.notices and (repo / "a.tar").exists()


async def test_an_interrupted_command_can_be_undone(launch, repo):
    session = await launch()
    session.submit("!touch a; sleep 60")
    await session.until((repo / "a").exists)
    await session.interrupt()
    await session.say("/undo")
    assert contents(repo) == {}


async def test_where_both_touched_a_file_the_user_chooses(launch, model, repo):
    session = await after_a_turn(launch, model, "echo agent | tee a b c")
    shell(repo, "echo mine | tee a b d")
    edited = contents(repo)
    session.submit("/undo")
    await session.answer("no")
    await session.finished()
    assert contents(repo) == edited

    session.submit("/undo")
    for option in (wording.EACH, wording.KEEP, wording.OVERWRITE):
        await session.answer("yes", option)
    await session.finished()
    assert sorted(contents(repo)) == ["a", "d"]
    await session.say("/redo")
    assert contents(repo) == edited


async def test_what_the_user_saves_while_the_model_thinks_is_not_taken_for_its_work(launch, model, repo):
    go_on = threading.Event()
    model.script(call("bash", command="touch a"), [hold(go_on), call("bash", command="touch b")], "Done.")
    session = await launch(mode=BYPASS, headless=True)
    session.submit("work")
    await session.until(model.holding.is_set)
    thinking = time.time()
    await session.until(lambda: (repo / "mine").touch() or (repo / "mine").stat().st_ctime > thinking)
    await session.until(lambda: time.time() > (repo / "mine").stat().st_ctime + 0.1)
    go_on.set()
    await session.finished()
    await session.say("/undo")
    assert list(contents(repo)) == ["mine"]
    assert "changed them: mine" in session.notices


async def test_files_that_history_changed_are_asked_about_and_head_stays(launch, model, repo):
    shell(repo, "git commit -q --allow-empty -m one")
    session = await after_a_turn(launch, model, "mkdir d; touch d/landed loose; git add d; git commit -qm two")
    session.submit("/undo")
    assert "d/landed" in (await session.answer("yes", wording.KEEP)).detail
    await session.finished()
    assert "HEAD moved" in session.notices
    assert shell(repo, "git status -s; git log --format=%s") == "two\none\n"


async def test_only_a_change_waits_for_the_checkpoint_and_esc_ends_the_wait(launch, model, repo, monkeypatch):
    slow_disk, folders = threading.Event(), scan.Scan.folders
    monkeypatch.setattr(scan.Scan, "folders", lambda self: slow_disk.wait(60) and folders(self))
    session = await launch(mode=BYPASS)
    try:
        assert (await work(session, model, "ls")).outcome == "done"
        model.script(call("write_file", path="a", content=""))
        session.submit("write")
        await session.until(lambda: session.status.activity == "Saving a checkpoint")
        assert (await session.interrupt()).outcome == "interrupted"
    finally:
        slow_disk.set()
    await session.say("/undo")
    assert "nothing to undo" in session.notices
    assert contents(repo) == {}


async def test_a_root_that_changes_in_a_turn_gets_its_own_step(launch, model, repo, tmp_path):
    (other := tmp_path.resolve() / "other").mkdir()
    go_on = threading.Event()
    model.script(call("bash", command="touch a"), [hold(go_on), call("bash", command="touch b")], "Done.")
    session = await launch(mode=BYPASS)
    session.submit("work")
    await session.until(model.holding.is_set)
    workspace = session.engine.host.shown.workspace
    workspace.root = workspace.cwd = other
    go_on.set()
    await session.finished()
    assert list(contents(other)) == ["b"]
    await session.say("/undo")
    assert (contents(other), list(contents(repo))) == ({}, ["a"])


async def test_a_subagents_changes_belong_to_its_parents_turn(launch, model, repo):
    task = call("task", description="help", prompt="touch b")
    model.script(call("bash", command="touch a"), task, call("bash", command="touch b"), "Made.", "Done.")
    session = await launch(mode=BYPASS)
    await session.say("work")
    await session.say("/undo")
    assert "Removed: a, b" in session.notices


@pytest.mark.parametrize("cause", ["holds more than", "git is not installed", "A checkpoint failed"])
async def test_without_checkpoints_turns_go_on_after_one_notice(launch, model, repo, monkeypatch, cause):
    session = await launch(mode=BYPASS)
    if cause == "holds more than":
        monkeypatch.setattr(scan, "MAX_PATHS", 0)
    elif cause == "git is not installed":
        monkeypatch.setenv("PATH", str(repo))
    else:
        (session.engine.host.shown.services.store.path.parent / "checkpoints").touch()
    for name in "ab":
        model.script(call("write_file", path=name, content=""), "Done.")
        await session.say("write")
    assert sorted(contents(repo)) == ["a", "b"]
    assert session.notices.count(cause) == 1


@pytest.mark.parametrize(
    ("item", "files", "prompts"),
    [(0, ["1"], ["first"]), (1, ["1", "2", "3"], ["first"]), (2, ["1"], ["first", "second", "third"])],
)
async def test_esc_esc_rewinds_the_conversation_the_files_or_both(launch, model, repo, item, files, prompts):
    session = await launch(mode=BYPASS)
    for number, prompt in enumerate(["first", "second", "third"], 1):
        await work(session, model, f"touch {number}", prompt)
    session.send(ops.Rewind(session.agent))
    await session.until(lambda: session.heard(events.Presented))
    await session.say(session.view.items[1].command)
    await session.say(session.view.items[item].command)
    assert sorted(contents(repo)) == files
    assert [block.text for block in session.blocks if block.kind == "user"] == prompts
    await work(session, model, "ls")
    assert ("The user ran undo" in str(model.requests[-1])) == (item == 2)


async def test_rewind_needs_no_model_and_survives_a_resume(launch, model):
    model.script([think("A"), "One."], [think("B"), "Two."], "Three.")
    session = await launch()
    await session.say("keep")
    await session.say("regret")
    for wrong, complaint in (("3", "no prompt 3"), ("1 all", "Cannot rewind 'all'")):
        await session.say(f"/rewind {wrong}")
        assert complaint in session.notices
    await session.say("/rewind 2 conversation")
    assert session.heard(events.DraftOffered)[-1].text == "regret"
    await session.quit()

    resumed = await launch(start="latest")
    await resumed.say("better")
    assert [block.text for block in resumed.blocks] == ["keep", "A", "One.", "better", "Three."]
    assert "regret" not in str(model.requests[-1])


def test_the_subcommand_undoes_a_killed_turn_and_leaves_later_edits(model, repo):
    shell(repo, "echo precious > a")
    model.script(call("bash", command="rm a; touch started; sleep 60"))
    with start(model, repo, "-p", "go", "--permission-mode", BYPASS) as app:
        wait_for((repo / "started").exists)
        (heartbeat,) = state_dir().rglob("*.turn")
        wait_for(lambda: heartbeat.stat().st_mtime >= (repo / "started").stat().st_ctime)
        app.kill()
    killed = heartbeat.stat().st_mtime
    wait_for(lambda: (repo / "mine").touch() or (repo / "mine").stat().st_ctime > killed + 1)

    done = run(model, repo, "undo", "--json")
    outcomes = {row["path"]: row["outcome"] for row in json.loads(done.stdout)}
    assert outcomes == {"a": "reverted", "mine": "edited", "started": "reverted"}
    assert (repo / "a").read_text() == "precious\n"
    again = run(model, repo, "undo")
    assert (again.returncode, "nothing to undo" in again.stderr) == (1, True)


async def test_a_rule_saved_in_a_dialog_outlives_the_undo_and_a_turns_own_edit_of_it_does_not(launch, model, repo):
    local = repo / ".tui-agent" / "settings.local.json"
    session = await launch()
    model.script(call("bash", command="touch made made.tui-agent"), "Done.")
    session.submit("work")
    await session.answer("always", "Bash(touch *)\nEdit")
    await session.finished()
    await session.say("/undo")
    assert not (repo / "made").exists() and "Bash(touch *)" in (saved := local.read_text())
    assert "settings.local" not in session.notices and ".gitignore" not in session.notices
    await session.say("!echo >> .tui-*/settings.local.json")
    await session.say("/undo")
    assert local.read_text() == saved
