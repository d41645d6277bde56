import json
import re
from pathlib import Path

import pytest

from tests.support.scripted_server import call
from tui_agent.features.instructions.finder import File
from tui_agent.features.instructions.fitting import fit
from tui_agent.features.instructions.imports import imports_in


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def marks(text):
    return re.findall(r"MARK-(\w+)", text)


def read(path):
    return call("read_file", path=path)


@pytest.fixture
def play(launch, model):
    async def run(*replies, **options):
        model.script(*replies, "Done.")
        session = await launch(headless=True, **options)
        assert (await session.say("go")).outcome == "done"
        return session

    return run


async def test_files_load_from_the_user_down_to_the_working_folder_each_once(play, model, repo):
    write(Path.home(), {".claude/CLAUDE.md": "MARK-user @~/style.txt", "style.txt": "MARK-style"})
    write(repo.parent, {"AGENTS.md": "MARK-above"})
    write(
        repo,
        {
            "AGENTS.md": "\ufeffMARK-root\r\nSee @docs/a.md.\r\n",
            "docs/a.md": "MARK-a @../AGENTS.md",
            ".claude/CLAUDE.md": "MARK-dot",
            "CLAUDE.local.md": "MARK-local",
            ".claude/rules/deep/all.md": "---\ndescription: x\n---\nMARK-rule",
            "web/AGENTS.md": "MARK-web",
            "web/CLAUDE.md": "MARK-web",
            "api/AGENTS.md": "MARK-api",
        },
    )
    (repo / "CLAUDE.md").symlink_to("AGENTS.md")
    session = await play(folder=repo / "web")
    assert marks(model.system_text()) == ["user", "style", "above", "root", "a", "dot", "local", "rule", "web"]
    assert not {"\r", "\ufeff"} & set(model.system_text()) and not session.notices


def test_code_and_addresses_are_not_imports():
    text = "@a.md, `@b.md` me@c.md (@d\\ e.md#top)\n````\n```\n@f.md\n````\n~~~\n@g.md\n~~~\n``` @x ``` **@h.md**"
    assert list(imports_in(text)) == ["a.md", "d e.md", "h.md"]


async def test_what_cannot_be_loaded_is_named(play, model, repo):
    write(repo, {f"{n}.md": f"MARK-{n} @{n + 1}.md" for n in range(1, 6)})
    write(repo, {"AGENTS.md": "@1.md @gone.md @someone", "CLAUDE.md": b"caf\xe9"})
    notices = (await play()).notices
    assert marks(model.system_text()) == ["1", "2", "3", "4"]
    assert all(each in notices for each in ("5.md is more than 4", "gone.md, which", "CLAUDE.md is not UTF-8"))
    assert "someone" not in notices


@pytest.mark.parametrize(
    ("options", "loaded"),
    [
        ({}, []),
        ({"mode": "bypassPermissions"}, []),
        ({"trust": True}, ["outside", "linked"]),
        ({"allowed_tools": ("Read(../outside.md)",)}, ["outside"]),
    ],
)
async def test_a_project_reaches_outside_only_with_consent_and_not_for_secrets(play, model, repo, options, loaded):
    write(repo.parent, {"outside.md": "MARK-outside", "linked.md": "MARK-linked"})
    write(repo, {".env": "A=MARK-env", ".git/token": "MARK-git", "private.md": "MARK-denied"})
    write(repo, {"AGENTS.md": "@.env @.git/token @private.md @../outside.md"})
    (repo / "CLAUDE.md").symlink_to(repo.parent / "linked.md")
    (repo / "CLAUDE.local.md").symlink_to(".env")
    session = await play(disallowed_tools=("Read(private.md)",), **options)
    assert marks(json.dumps(model.requests)) == loaded
    assert ".env may hold secrets" in session.notices


async def test_deeper_files_and_rules_arrive_once_and_again_after_a_cut(play, model, repo):
    rule = '---\npaths:\n  - "api/**/*.{py,pyi}"\n---\nMARK-python'
    write(repo, {"api/AGENTS.md": "MARK-api", ".claude/rules/py.md": rule, "node_modules/x/AGENTS.md": "MARK-foreign"})
    write(repo, dict.fromkeys(("api/a.txt", "api/b.txt", "node_modules/x/c.py"), "text"))
    create = call("write_file", path="api/v1/d.py", content="pass")
    reads = [read("api/a.txt"), read("api/b.txt"), read("node_modules/x/c.py")]
    session = await play(reads, create, read("api/v1/d.py"), mode="acceptEdits")
    assert [marks(model.last_text(n)) for n in range(4)] == [[], ["api"], ["python"], []]
    assert not marks(model.system_text())
    session.engine.host.shown.history_was_cut()
    model.script(read("api/v1/d.py"), "Done.")
    await session.say("more")
    assert [marks(model.last_text(n)) for n in (-2, -1)] == [["api", "python"], []]


async def test_a_linked_folder_of_rules_loads_once_even_in_a_loop(play, model, repo):
    write(repo, {"shared/a.md": "MARK-shared", ".claude/rules/own.md": "MARK-own"})
    (repo / ".claude/rules/shared").symlink_to(repo / "shared")
    (repo / "shared/loop").symlink_to(repo / "shared")
    await play()
    assert marks(model.system_text()) == ["own", "shared"]


async def test_a_change_since_the_prompt_was_frozen_is_told_once(play, model, repo):
    write(repo, {"AGENTS.md": "MARK-old"})
    await (await play()).quit()
    await (await play(start="latest")).quit()
    write(repo, {"AGENTS.md": "MARK-new"})
    for _ in range(2):
        await (await play(start="latest")).quit()
    assert [marks(model.last_text(n)) for n in range(4)] == [[], [], ["new"], []]
    assert marks(model.system_text()) == ["old"]


async def test_a_long_file_is_cut_to_a_small_window_and_spares_the_short_one(play, model, repo):
    write(repo, {"AGENTS.md": "MARK-head\n" + "Be brief.\n" * 5000 + "MARK-tail", "CLAUDE.md": "MARK-short"})
    session = await play(context_window=16_000)
    assert marks(model.system_text()) == ["head", "short"]
    assert "cut to fit 9,600 characters: AGENTS.md" in session.notices


def test_too_many_files_stay_within_the_budget():
    fitted = fit([File(str(n), f"{n}.md", "word " * 500) for n in range(200)], 9600)
    assert len(fitted.text.partition("Not shown")[0]) <= 9600
    assert "left out" in fitted.notices[-1]


@pytest.mark.parametrize(("files", "task"), [({}, "Write an AGENTS.md"), ({"AGENTS.md": "x"}, "Improve the AGENTS.md")])
async def test_init_asks_for_a_draft_or_an_improvement(launch, model, repo, files, task):
    write(repo, files)
    model.script("Done.")
    await (await launch()).say("/init in French")
    assert task in model.last_text() and "in French" in model.last_text()
