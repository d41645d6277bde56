import json

import pytest

from tests.support.hooks import RECORD, claude_hooks, heard, prints, simple_hooks, specific
from tests.support.scripted_server import call
from tui_agent.protocol.errors import UserError


async def test_a_stop_hook_that_always_blocks_is_named_and_overruled(launch, model, repo):
    claude_hooks(repo, Stop=f"{RECORD}; exit 2")
    model.respond = lambda body: "done"
    session = await launch(trust=True)
    assert (await session.say("go")).outcome == "done"
    assert [event["stop_hook_active"] for event in heard(repo)] == [False, *[True] * 8]
    assert f"Stop hook `{RECORD}; exit 2` kept the turn going 8 times" in session.notices
    await session.say("again")
    assert len(model.requests) == 18


async def test_a_subagent_has_its_own_stop_event(launch, model, repo):
    claude_hooks(repo, SubagentStop={"matcher": "explore", "command": RECORD})
    model.script(call("task", description="look", prompt="look", agent_type="explore"), "Found it.", "Done.")
    await (await launch(trust=True)).say("go")
    assert [(each["agent_type"], each["last_assistant_message"]) for each in heard(repo)] == [("explore", "Found it.")]


@pytest.mark.parametrize("event", ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"])
async def test_any_hook_can_end_the_turn_and_the_next_one_works(launch, model, repo, event):
    once = "[ -e spent ] && exit; touch spent; " + prints(**{"continue": False, "stopReason": "Closing time"})
    claude_hooks(repo, **{event: once})
    model.script(call("bash", command="ls"), "Done.", "Done.")
    session = await launch(trust=True)
    assert (await session.say("go")).text.endswith("`: Closing time")
    assert (await session.say("again")).outcome == "done"


async def test_a_prompt_can_be_dropped_or_added_to(launch, model, repo):
    claude_hooks(repo, UserPromptSubmit="if grep -q walrus; then echo Rude >&2; exit 2; fi; echo $((6*7))nd")
    model.script("Done.")
    session = await launch(trust=True)
    assert "objects: Rude" in (await session.say("you walrus")).text
    await session.say("please")
    assert "42nd" in model.last_text() and "you walrus" not in json.dumps(model.requests)


async def test_the_start_and_end_of_each_conversation_are_told(launch, model, repo):
    claude_hooks(repo, SessionStart=f"{RECORD}; echo $((6*7))nd", SessionEnd={"command": RECORD, "timeout": 60})
    model.script("Done.", "Done.")
    session = await launch(trust=True)
    for text in ("go", "/clear", "go"):
        await session.say(text)
    await session.quit()
    assert [each.get("source", "end") for each in heard(repo)] == ["startup", "end", "clear", "end"]
    assert model.last_text().count("42nd") == 1


async def test_a_hung_start_hook_leaves_commands_and_esc_working(launch, model, repo):
    simple_hooks(repo, SessionStart="sleep 300")
    model.script("Done.")
    session = await launch(trust=True)
    await session.say("/hooks")
    assert "sleep 300" in session.view.text
    session.submit("go")
    await session.until(lambda: "SessionStart" in session.status.activity)
    assert (await session.interrupt()).outcome == "interrupted"
    assert (await session.say("go")).outcome == "done"


async def test_a_background_hook_holds_nothing_up_and_reports_later(launch, model, repo):
    late = f"until [ -e go ]; do sleep 0.01; done; {specific(additionalContext='Late news')}"
    claude_hooks(repo, Stop={"command": late, "async": True})
    model.script("Done.")
    session = await launch(trust=True)
    await session.say("go")
    (repo / "go").touch()
    assert "Late news" in (await session.until(session.engine.host.shown.inbox.items))[0].text


async def test_compaction_can_be_prevented_and_followed_up(launch, model, repo):
    claude_hooks(
        repo,
        PreCompact={"matcher": "manual", "command": "[ -e spent ] && exit; touch spent; echo Not now >&2; exit 2"},
        SessionStart={"matcher": "compact", "command": "echo $((6*7))nd"},
    )
    model.script("A long answer. " * 500, "Done.", "The summary.", "Done.")
    session = await launch(trust=True)
    for text in ("go", "more", "/compact"):
        await session.say(text)
    assert "objects: Not now" in session.notices and len(model.requests) == 2
    for text in ("/compact", "go on"):
        await session.say(text)
    assert "42nd" in model.last_text()


@pytest.mark.parametrize(
    ("text", "error"), [('{"hooks":\n{,}}', r"\.hooks\.json, line 2"), ('{"PreToolUse": []}', 'inside "hooks"')]
)
async def test_a_broken_hooks_file_is_reported_rather_than_run_without_its_guards(launch, repo, text, error):
    (repo / ".hooks.json").write_text(text)
    with pytest.raises(UserError, match=error):
        await launch(trust=True)
