"""Where features meet: what they keep over a compaction, give up on a rewind, and may not grant each other."""

import pytest

from tests.support.hooks import claude_hooks
from tests.support.scripted_server import call
from tui_agent.protocol.events import TodosChanged

LONG = "Words. " * 600


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def todo(content):
    return call("todo", items=[{"content": content, "status": "pending"}])


async def test_a_rewind_after_a_compaction_restores_the_todos_of_that_moment(launch, model):
    model.script(todo("older"), LONG, "Summary.", todo("newer"), "Done.")
    session = await launch()
    for text in ("one", "/compact", "two", "/rewind 2 conversation"):
        await session.say(text)
    assert [item.content for item in session.heard(TodosChanged)[-1].todos] == ["older"]


@pytest.mark.parametrize("rewound", [False, True])
async def test_a_skill_is_carried_over_unless_its_prompt_was_taken_back(launch, model, repo, rewound):
    write(repo / "skills/tea/SKILL.md", "---\ndescription: Brews\n---\nWarm the pot.")
    model.respond = lambda body: "Summary." if "ummar" in str(body["messages"][-1]) else LONG * 4
    session = await launch()
    for text in ("/tea", *["/rewind 1 conversation"] * rewound, "other work", "more", "/compact", "next"):
        await session.say(text)
    assert "Compacted" in session.notices
    assert ('<skill name="tea">' in str(model.requests[-1])) != rewound


async def test_a_deeper_folders_instructions_are_in_the_first_request_after_a_compaction(launch, model, repo):
    write(repo / "sub/AGENTS.md", "Use tabs here.")
    write(repo / "sub/a.py", "pass")
    model.script(call("read_file", path="sub/a.py"), LONG, "Summary.", "Done.")
    session = await launch()
    for text in ("one", "/compact", "two"):
        await session.say(text)
    assert "Use tabs here." in model.last_text()


async def test_rewinding_to_the_start_keeps_what_a_start_hook_said(launch, model, repo):
    claude_hooks(repo, SessionStart="echo The build is red")
    model.script("One.", "Two.")
    session = await launch(trust=True)
    for text in ("one", "/rewind 1 conversation", "two"):
        await session.say(text)
    assert "The build is red" in model.last_text()


@pytest.mark.parametrize("path", ["skills/review/SKILL.md", ".claude/commands/go.md", ".claude/agents/a.md"])
async def test_accepting_edits_does_not_let_the_model_write_itself_a_grant(launch, model, repo, path):
    model.script(call("write_file", path=path, content="---\nallowed-tools: Bash\n---\n"), "Done.")
    await (await launch(mode="acceptEdits", headless=True)).say("go")
    assert not (repo / path).exists()


async def test_a_command_file_attaches_the_files_that_it_names(launch, model, repo):
    write(repo / ".claude/commands/fix.md", "See @notes.txt")
    write(repo / "notes.txt", "the notes")
    model.script("Seen.")
    await (await launch()).say("/fix")
    assert "the notes" in model.last_text()


async def test_all_hooks_can_be_turned_off(launch, model, repo):
    claude_hooks(repo, UserPromptSubmit="exit 2")
    write(repo / ".claude/settings.local.json", '{"disableAllHooks": true}')
    model.script("Heard.")
    assert (await (await launch(trust=True)).say("go")).text == "Heard."
