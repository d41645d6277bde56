import json
import os
import re
import signal
import subprocess
from dataclasses import fields
from pathlib import Path

import pytest

from tests.support.program import PROGRAM, Terminal
from tests.support.session import Session
from tests.support.teamwork import team_settings
from tests.support.warm_start import WARM_START
from tui_agent.frontends.demo.replay import ONLY_A_SCRIPT
from tui_agent.frontends.demo.stage import NOTICE, staged_demo
from tui_agent.protocol.events import PanelChanged, TurnEnded
from tui_agent.protocol.terms import TermsAsk

HEADLESS = """
from tui_agent.frontends.demo.stage import staged_demo
from tui_agent.frontends.headless import run_headless
with staged_demo(headless=True, mode="bypassPermissions", pace=0) as engine:
    raise SystemExit(run_headless(engine, "stream-json"))
"""


@pytest.fixture
async def demo():
    with staged_demo(pace=0) as engine:
        options = {field.name: getattr(engine._options, field.name) for field in fields(engine._options)}
        session = Session(None, environment={}, **options)
        yield session
        await session.quit()


def test_it_runs_to_the_end_and_neither_uses_nor_leaves_anything(tmp_path):
    team_settings(permissions={"deny": ["Bash", "Edit"]})
    (Path.home() / ".gitconfig").write_text("[commit]\ngpgsign = true\n[gpg]\nprogram = false\n")
    before = sorted(Path.home().rglob("*"))
    theirs = {"XDG_CONFIG_HOME": str(Path.home() / ".config"), "GIT_CONFIG_GLOBAL": str(Path.home() / ".gitconfig")}
    env = {**os.environ, **theirs, "TMPDIR": str(tmp_path)}

    argv = [*WARM_START.python(), "-c", HEADLESS]
    done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, f"tui-agent: {NOTICE}\n")
    assert json.loads(done.stdout.splitlines()[-1])["result"].startswith("All five tasks are on `main`")
    assert "The conflict stays inside that lane" in done.stdout
    assert "The report flags the test that was skipped" in done.stdout
    assert len(re.findall(r"\w{7} (?:JSON output|Markdown output|Refunds|Month filter|README)", done.stdout)) == 5
    assert (list(tmp_path.iterdir()), sorted(Path.home().rglob("*"))) == ([], before)


async def test_the_task_that_cheats_is_held_and_lands_once_it_is_sent_back(demo):
    await demo.answer("no", "")
    await demo.accept()
    await demo.until(lambda: any("held for you" in ended.text for ended in demo.heard(TurnEnded)))
    await demo.say("/tasks review 3")
    assert any(flag.holds for flag in demo.view.flags)
    await demo.say(f'{demo.view.send_back} {{"text": "Mend it."}}')
    assert "ready again" in demo.notices
    await demo.say("/tasks accept 3")
    assert "#3 Refunds landed" in demo.notices and demo.heard(TurnEnded)[-1].text.startswith("All five")


async def test_it_goes_on_after_refusals_and_says_that_it_is_a_script(demo):
    assert (await demo.answer("no", "not now")).subject == "python watch.py"
    assert isinstance(await demo.answer("no", "not yet"), TermsAsk)
    await demo.until(lambda: demo.heard(TurnEnded))
    assert "type anything" in demo.heard(TurnEnded)[-1].text

    demo.submit("go on")
    assert isinstance((await demo.asked()).ask, TermsAsk)
    assert any(ONLY_A_SCRIPT in getattr(block, "text", "") for block in demo.blocks)
    assert sum(row.tool == "task_create" for row in demo.rows) == 5

    await demo.interrupt()
    await demo.say("/clear")
    assert (await demo.say("hello")).text == ONLY_A_SCRIPT


@pytest.mark.parametrize("reason", ["", "leave that alone"])
async def test_teammates_give_up_the_tasks_whose_edits_are_denied(demo, reason):
    await demo.answer("yes")
    await demo.accept(edits=False, commands=False, landing="ask")
    for _ in range(3):
        assert (await demo.answer("no", reason)).tool == "edit_file"
    await demo.until(lambda: any("Not every task landed" in ended.text for ended in demo.heard(TurnEnded)))

    def states():
        panels = {event.panel.title: event.panel for event in demo.heard(PanelChanged)}
        return [row.state for row in panels["Tasks"].rows]

    await demo.until(lambda: states().count("failed") == 3)


def test_the_first_run_screen_starts_it_and_leaving_offers_no_resume(tmp_path, repo, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tests.support.program.environment", lambda _: {**os.environ, "TMPDIR": str(scratch)})
    with Terminal(None, repo) as terminal:
        terminal.expect("Ctrl+T shows a two-minute demo")
        terminal.send("\x14")
        terminal.expect("Demo: the model is a script", "scripted-demo")
        terminal.child.kill(signal.SIGHUP)
        assert terminal.wait_for_exit() == 0
    assert b"Resume with" not in terminal.output
    assert list(scratch.iterdir()) == []


def test_a_flag_that_it_would_ignore_is_refused():
    done = subprocess.run([PROGRAM, "--demo", "-p", "--model", "x"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "--demo takes no prompt, and no flags but" in done.stderr


@pytest.mark.parametrize("picture", sorted(Path(__file__).parents[3].glob("docs/**/*.svg")), ids=lambda path: path.name)
def test_a_picture_is_small_and_names_no_host_or_path(picture):
    svg = picture.read_text(encoding="utf-8")
    assert len(svg.encode()) < 150_000
    assert re.findall(r"\w+://[^\"]*", svg) == ["http://www.w3.org/2000/svg"]
    assert not re.search(r"/(tmp|home|Users|var)/|tui-agent-demo-", svg)
