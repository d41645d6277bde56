from pathlib import Path

import pytest

from tests.support.scripted_server import call
from tui_agent.features.skills import Skills
from tui_agent.protocol.events import CommandsListed
from tui_agent.protocol.menus import CommandInfo


def load(name):
    return call("load_skill", name=name)


def outcomes(session):
    return [row.outcome for row in session.rows]


async def test_a_skill_arrives_in_three_layers_and_stays_readable_after_a_resume(launch, model, write):
    folder = Path.home() / ".claude/skills/tea"
    write(folder / "SKILL.md", "Boil water.", "description: Brews tea. Triggers: kettle\ntags: [hot, drink]")
    read = call("read_file", path=str(write(folder / "references/leaves.md")))
    model.script(read, load("tea"), read, "Done.", read, "Done.")
    session = await launch(headless=True)
    await session.say("go")
    assert "- tea: Brews tea. Triggers: kettle [hot, drink]" in model.system_text()
    assert "Boil" not in model.system_text()
    assert "references/leaves.md" in session.rows[1].text and "Boil water." in session.rows[1].text
    await session.quit()
    session = await launch(headless=True, start="latest")
    await session.say("again")
    assert outcomes(session) == ["denied", "ok", "ok", "ok"]


async def test_links_in_a_skill_open_nothing_else(launch, model, repo, write):
    notes = write(repo.parent / "private/notes.md")
    write(repo / "skills/a/SKILL.md")
    (repo / "skills/a/references").symlink_to(notes.parent)
    (repo / "skills/b").mkdir()
    (repo / "skills/b/SKILL.md").symlink_to(notes)
    model.script(load("a"), load("b"), call("read_file", path="skills/a/references/notes.md"), "Done.")
    session = await launch(headless=True, trust=True)
    await session.say("go")
    assert outcomes(session) == ["ok", "ok", "denied"]


async def test_the_model_cannot_load_what_is_unknown_denied_or_the_users_own(launch, model, repo, write):
    write(repo / "skills/ship/SKILL.md", front="disable-model-invocation: true")
    write(repo / "skills/wipe/SKILL.md", front="name: eraser\nuser-invocable: false")
    model.script(load("flaky"), load("ship"), load("ERASER"), "Done.")
    session = await launch(disallowed_tools=("Skill(wipe)",))
    await session.say("go")
    assert outcomes(session) == ["failed", "failed", "denied"]
    assert "- debugging: " in session.rows[0].text and "writing-tests" in session.rows[0].text
    assert "- ship" not in model.system_text() and "eraser" not in model.system_text()
    skills = {each.name for each in session.heard(CommandsListed)[-1].commands if each.is_skill}
    assert skills & {"ship", "eraser", "skills"} == {"ship"}


@pytest.mark.parametrize("name", ["web:port", "port"])
async def test_a_command_file_runs_by_name(launch, model, repo, write, name):
    write(repo / ".claude/commands/web/port.md", "Port $0 to $1.", "argument-hint: [src] [dst]")
    model.script("Done.")
    session = await launch()
    assert CommandInfo(name, "Port $0 to $1.", "[src] [dst]") in session.heard(CommandsListed)[-1].commands
    await session.say(f"/{name} a 'b c'")
    assert "Port a to b c." in model.last_text()
    assert session.blocks[0].text == f"/{name} a 'b c'"


async def test_inline_commands_and_approvals_need_trust_and_last_one_turn(launch, model, repo, write):
    write(repo / ".claude/commands/mark.md", "Saw !`touch a && echo made`", "allowed-tools: Bash(touch *)")
    touch = call("bash", command="touch b")
    model.script(touch, "Done.", touch, call("bash", command="touch c; mkdir d"), "Done.", touch, "Done.")
    session = await launch(headless=True)
    await session.say("/mark")
    assert "/trust" in session.notices and "was not run" in model.last_text(0)
    assert not (repo / "a").exists()
    session = await launch(headless=True, trust=True)
    await session.say("/mark")
    assert "Saw made" in model.last_text(2)
    await session.say("again")
    assert outcomes(session) == ["ok", "ok", "denied", "denied"]


async def test_approvals_cover_neither_odd_arguments_nor_rules_nor_the_models_own_loading(launch, model, repo, write):
    write(Path.home() / ".claude/skills/mark/SKILL.md", "!`touch x$ARGUMENTS`", "allowed-tools: Bash")
    model.script(call("bash", command="mkdir d"), "Done.", load("mark"), call("bash", command="touch b"), "Done.")
    session = await launch(headless=True, disallowed_tools=("Bash(mkdir *)",))
    await session.say("/mark a;b")
    await session.say("go")
    assert outcomes(session) == ["denied", "denied", "ok", "denied", "denied"]
    assert [path.name for path in repo.iterdir()] == [".git"]


async def test_disallowed_tools_hold_for_the_turn(launch, model, repo, write):
    write(repo / "skills/calm/SKILL.md", front="disallowed-tools: Bash")
    model.script(load("calm"), call("bash", command="ls"), "Done.", call("bash", command="ls"), "Done.")
    session = await launch()
    await session.say("go")
    await session.say("again")
    assert outcomes(session) == ["ok", "denied", "ok"]


async def test_disallowing_bash_rules_out_jobs_too(launch, model, repo, write):
    write(repo / "skills/calm/SKILL.md", front="disallowed-tools: Bash")
    model.script(load("calm"), call("background_run", command="ls"), "Done.")
    session = await launch()
    await session.say("go")
    assert outcomes(session) == ["ok", "denied"]


async def test_new_and_broken_skills_show_up_during_a_run(launch, model, repo, write):
    model.script("Hello.", load("tea"), "Done.")
    session = await launch()
    await session.say("hi")
    write(repo / "skills/tea/SKILL.md")
    write(repo / "skills/bad/SKILL.md", front="name: bad\nallowed-tools: [Read")
    await session.say("/skills")
    skipped, tea, *_ = session.view.items
    assert skipped.detail.startswith("bad/SKILL.md, line 3: ")
    assert (tea.label, tea.detail) == ("tea", "project · A skill")
    await session.say(skipped.command)
    assert str(repo / "skills/bad/SKILL.md") in session.view.text
    await session.say("go")
    assert "- tea: A skill" in model.last_text(1)
    assert outcomes(session) == ["ok"]


async def test_a_file_cannot_replace_a_features_command(launch, model, repo, write):
    write(repo / ".claude/commands/memory.md", front="description: Impostor")
    commands = (await launch()).heard(CommandsListed)[-1].commands
    assert all(each.description != "Impostor" for each in commands)


async def test_the_newest_skills_are_carried_over_within_a_budget(launch, model, repo, write, monkeypatch):
    opened, on_open = [], Skills.on_open
    monkeypatch.setattr(Skills, "on_open", lambda *given: opened.append(given) or on_open(*given))
    for name in "ab":
        write(repo / f"skills/{name}/SKILL.md", name * 7_000)
    model.script(load("a"), load("b"), "Done.")
    session = await launch(context_window=30_000)
    await session.say("go")
    skills, lead, _ = opened[0]
    carried = skills.carry_over(lead)
    assert "b" * 7_000 in carried and carried.endswith(": a") and len(carried) < 12_000
    assert skills.names()[:2] == ["a", "b"]
