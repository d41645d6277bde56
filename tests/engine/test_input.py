import json

from tests.support.scripted_server import call
from tui_agent.protocol import events


async def test_the_users_own_command_asks_nothing_and_the_model_hears_of_it_later(launch, model, repo):
    model.script("Seen.")
    session = await launch(mode="manual")
    await session.say("!echo made | tee x")
    assert (repo / "x").exists()
    assert model.requests == []
    await session.say("did you see that?")
    assert "$ echo made | tee x\nmade" in model.last_text()


async def test_deny_rules_hold_for_the_users_own_commands(launch, repo):
    session = await launch(disallowed_tools=("Bash(touch *)",))
    await session.say("!touch x")
    assert session.rows[0].outcome == "denied"
    assert not (repo / "x").exists()


async def test_an_unknown_command_goes_back_to_the_draft_and_a_path_is_a_prompt(launch, model):
    model.script("Yes.")
    session = await launch()
    await session.say("/modle x")
    assert "Did you mean /model?" in session.notices
    assert session.heard(events.DraftOffered)[-1].text == "/modle x"
    assert (await session.say("/usr/bin/env is missing")).text == "Yes."


async def test_a_prompt_that_cannot_fit_is_refused_and_kept(launch, model):
    session = await launch(context_window=20_000)
    await session.say("x" * 100_000)
    assert "20,000 tokens" in session.notices
    assert len(session.heard(events.DraftOffered)[-1].text) == 100_000


async def test_mentioned_files_are_attached_unless_they_need_consent(launch, model, repo):
    (repo / "a b.txt").write_text("spaced")
    (repo / "c.txt").write_text("plain")
    (repo / ".env").write_text("SECRET=hidden")
    model.script("Seen.")
    session = await launch()
    await session.say('Compare @"a b.txt" and @c.txt, not @.env, @gone.py or @nobody')
    assert [word in session.notices for word in (".env", "gone.py", "nobody")] == [True, True, False]
    assert [word in model.last_text() for word in ("spaced", "plain", "hidden")] == [True, True, False]


async def test_a_file_that_cannot_be_attached_is_explained_without_advice_for_the_model(launch, model, repo):
    (repo / "a. b").write_bytes(b"\0")
    model.script("Seen.")
    session = await launch()
    await session.say('See @"a. b"')
    assert session.notices == "Not attached: a. b is a binary file (1 bytes)"


async def test_model_and_cost(launch, model):
    model.script("One.", "Two.")
    session = await launch()
    await session.say("one")
    await session.say("/model local-model")
    await session.say("two")
    await session.say("/cost")
    assert [request["model"] for request in model.requests] == ["claude-opus-5-6", "local-model"]
    assert "claude-opus-5-6: $0.0" in session.view.text
    assert "local-model: cost unknown" in session.view.text
    assert "This conversation: $0.0" in session.view.text and session.view.text.endswith("+")
    assert session.status.cost is None and session.status.known_cost > 0


async def test_permissions_adds_and_removes_rules(launch, repo):
    session = await launch()
    await session.say("/permissions allow Bash(make *)")
    [item] = session.view.items
    assert "Bash(make *)" in item.label
    await session.say(item.delete_command)
    assert session.view.items == ()
    assert json.loads((repo / ".tui-agent/settings.local.json").read_text())["permissions"]["allow"] == []


async def test_copy_and_export(launch, model, repo):
    model.script(call("bash", command="echo '```'"), "The **answer**.")
    session = await launch()
    await session.say("ask")
    await session.say("/copy")
    assert session.heard(events.CopyRequested)[0].text == "The **answer**."
    await session.say("/export out.md")
    exported = (repo / "out.md").read_text()
    assert "````\necho '```'" in exported
    assert exported.endswith("The **answer**.\n")
    await session.say("/export out.md")
    assert "already exists" in session.notices
