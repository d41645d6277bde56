"""The file tools as the model meets them, through a real engine."""

import os

from tests.support.scripted_server import call

READ = call("read_file", path="notes.md")
EDIT = call("edit_file", path="notes.md", old_text="old", new_text="new")


def outcomes(session):
    return [(row.outcome, row.summary) for row in session.rows]


async def test_a_file_is_edited_only_once_read_and_then_again_without_rereading(launch, model, repo):
    (repo / "notes.md").write_text("old\n")
    session = await launch(mode="acceptEdits")
    model.script(EDIT, READ, EDIT, call("write_file", path="./notes.md", content="new\nmore\n"), "Done.")
    await session.say("go")
    assert outcomes(session) == [("failed", ""), ("ok", "1 line"), ("ok", "+1 -1"), ("ok", "+1 -0")]
    assert (repo / "notes.md").read_text() == "new\nmore\n"


async def test_a_file_that_changes_while_approval_waits_is_left_alone(launch, model, repo):
    (repo / "notes.md").write_text("old 1\n")
    status = (repo / "notes.md").stat()
    session = await launch()
    model.script(READ, EDIT, "Done.")
    session.submit("go")
    assert "-old 1\n+new 1\n" in (await session.asked()).ask.diff
    (repo / "notes.md").write_text("old 2\n")
    os.utime(repo / "notes.md", ns=(status.st_atime_ns, status.st_mtime_ns))
    await session.answer("yes")
    await session.finished()
    assert "changed since" in session.rows[-1].text
    assert (repo / "notes.md").read_text() == "old 2\n"


async def test_a_link_stays_a_link_and_its_target_outside_needs_consent(launch, model, repo):
    target = repo.parent / "real.md"
    target.write_text("old\n")
    (repo / "notes.md").symlink_to(target)
    session = await launch(mode="acceptEdits")
    model.script(READ, EDIT, "Done.")
    session.submit("go")
    assert [(await session.answer("yes")).tool for _ in range(2)] == ["read_file", "edit_file"]
    await session.finished()
    assert (repo / "notes.md").is_symlink() and target.read_text() == "new\n"


async def test_what_was_read_survives_a_resume_and_a_touch(launch, model, repo):
    (repo / "notes.md").write_text("old\n")
    first = await launch()
    model.script(READ, "Read.", EDIT, "Done.")
    await first.say("read")
    await first.quit()
    os.utime(repo / "notes.md", (1, 1))
    await (await launch(start="latest", mode="acceptEdits")).say("edit")
    assert (repo / "notes.md").read_text() == "new\n"


async def test_a_search_leaves_secrets_out(launch, model, repo):
    (repo / ".env").write_text("TOKEN=hunter2\n")
    (repo / "app.py").write_text("TOKEN = load()\n")
    session = await launch(trust=True)
    model.script([call("grep", pattern="TOKEN"), call("glob", pattern="*.py"), call("grep", pattern="\0")], "Done.")
    await session.say("go")
    found, listed, refused = (row.text for row in session.rows)
    assert found == "app.py:1:TOKEN = load()"
    assert listed == "app.py" and "NUL" in refused
