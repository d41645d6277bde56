import subprocess
import threading

import pytest

from tests.support.scripted_server import Reply, call, hold, redacted, think
from tui_agent.protocol import events, ops
from tui_agent.protocol.errors import UserError


async def test_resume_resends_the_same_prefix_and_shows_the_same_transcript(launch, model, repo):
    (repo / "a").write_text("one\u2028two\u0085three\n")
    model.script([think("Plan"), redacted(), call("read_file", path="a")], "Read.", "Again.")
    first = await launch()
    await first.say("read a")
    conversation = (await first.quit()).conversation

    second = await launch(resume=conversation[:6], tools=("Bash",))
    assert second.blocks == first.blocks
    assert (second.status.title, second.status.cost) == ("read a", first.status.cost)
    await second.say("more")

    before, after = model.requests[1:]
    assert (after["system"], after["tools"]) == (before["system"], before["tools"])
    assert after["messages"][1] == before["messages"][1]
    assert "one\u2028two\u0085three" in after["messages"][2]["content"][0]["content"]


async def test_a_conversation_has_one_writer(launch, model):
    model.script("Hi.")
    holder = await launch()
    await holder.say("hello")
    with pytest.raises(UserError, match="open in another terminal"):
        await launch(start="latest")
    other = await launch()
    await other.say(f"/resume {holder.agent}")
    assert "open in another terminal" in other.notices
    await holder.quit()
    await other.say(f"/resume {holder.agent}")
    assert other.agent == holder.agent


async def test_a_conversation_in_which_nothing_was_said_is_not_kept(launch):
    assert (await (await launch()).quit()).conversation is None
    with pytest.raises(UserError, match="no conversation to continue"):
        await launch(start="latest")


async def test_new_rename_and_the_picker(launch, model):
    model.script("One.", "Two.")
    session = await launch()
    await session.say("first topic")
    await session.say("/rename Better [title]")
    await session.say("/clear")
    await session.say("second topic")
    assert "first topic" not in str(model.requests[-1])

    await session.say("/resume")
    [item] = session.view.items
    assert item.label == "Better [title]"
    await session.say(item.command)
    assert [block.text for block in session.blocks] == ["first topic", "One."]


async def test_the_mode_is_remembered_but_bypassing_needs_its_flag_again(launch, model):
    model.script("Hi.")
    session = await launch(mode="bypassPermissions")
    await session.say("hello")
    for presses, remembered in ((5, "auto"), (2, "plan")):
        for _ in range(presses):
            session.send(ops.CycleMode(session.agent))
        await session.say("/cost")
        await session.quit()
        session = await launch(start="latest")
        assert session.status.mode == remembered


async def test_a_queued_prompt_survives_quitting_as_the_draft(launch, model):
    model.script([hold(threading.Event())])
    session = await launch()
    session.submit("first")
    await session.until(model.holding.is_set)
    session.submit("queued")
    await session.until(lambda: session.status.queued)
    await session.quit()

    resumed = await launch(start="latest")
    assert [offer.text for offer in resumed.heard(events.DraftOffered)] == ["queued"]
    assert resumed.heard(events.PromptsRecalled)[0].prompts == ("first", "queued")
    assert len(model.requests) == 1


async def test_a_long_transcript_comes_in_pages(launch, model):
    session = await launch()
    transcript = session.engine.host.shown.transcript
    for number in range(450):
        transcript.notice(str(number))
    pages = [transcript.page()]
    while pages[0].has_earlier:
        pages.insert(0, transcript.page(pages[0].blocks[0].id))
    assert len(pages) == 3
    assert [block.text for page in pages for block in page.blocks] == [str(number) for number in range(450)]


async def test_subfolders_and_worktrees_share_the_projects_conversations(launch, model, repo):
    (repo / "sub").mkdir()
    subprocess.run("git commit -q --allow-empty -m one; git worktree add -q ../side", shell=True, cwd=repo, check=True)
    model.script(call("bash", command="pwd"), "Done.")
    session = await launch(folder=repo / "sub")
    await session.say("where?")
    assert model.results()[0]["content"] == str(repo / "sub")
    await session.quit()
    assert (await launch(folder=repo.parent / "side", start="latest")).agent == session.agent


async def test_a_mode_and_a_model_given_by_flag_are_remembered(launch, model):
    model.script("Hi.")
    first = await launch(mode="plan", model="local")
    await first.say("hello")
    await first.quit()
    resumed = await launch(start="latest")
    assert (resumed.status.mode, resumed.status.model) == ("plan", "local")


async def test_an_unsent_prompt_is_never_sent_unseen_and_is_offered_until_the_user_speaks(launch, model):
    model.script(Reply("Dear.", usage={"output_tokens": 100_000}), "From the script.")
    session = await launch(max_budget_usd=1)
    await session.say("first")
    assert (await session.say("over budget")).outcome == "max_budget"
    await session.quit()

    script = await launch(start="latest", headless=True)
    await script.say("scripted")
    await script.quit()
    assert "over budget" not in str(model.requests)
    for each in (session, await launch(start="latest")):
        assert [offer.text for offer in each.heard(events.DraftOffered)] == ["over budget"]


async def test_a_prompt_given_with_the_picker_waits_as_the_draft(launch, model):
    session = await launch(start="pick", prompt="carry on")
    await session.until(lambda: session.heard(events.Presented))
    assert session.heard(events.DraftOffered)[0].text == "carry on"
    assert model.requests == []


async def test_resuming_says_which_tools_the_conversation_lacks(launch, model):
    model.script("Hi.")
    first = await launch(disallowed_tools=("Bash",))
    await first.say("hello")
    await first.quit()
    assert "began without bash" in (await launch(start="latest")).notices


async def test_conversations_side_by_side_keep_working_while_hidden(launch, model):
    go_on = threading.Event()
    model.script([hold(go_on), "Slow."], "Quick.")
    session = await launch()
    first, host = session.agent, session.engine.host
    session.submit("one")
    await session.until(model.holding.is_set)

    host.show(await host.open_conversation(None))
    session.submit("two")
    await session.until(lambda: session.heard(events.TurnEnded))
    go_on.set()
    await session.finished()
    assert [(ended.agent == first, ended.text) for ended in session.heard(events.TurnEnded)] == [
        (False, "Quick."),
        (True, "Slow."),
    ]
