import pytest

from tests.support.scripted_server import call
from tui_agent.protocol.events import TodosChanged


def todo(*statuses):
    return call("todo", items=[{"content": f"step {n}", "status": status} for n, status in enumerate(statuses)])


async def test_the_list_is_shown_and_comes_back_on_resume(launch, model):
    model.script(todo("completed", "in_progress"), "Done.")
    session = await launch()
    await session.say("go")
    await session.quit()
    for each in (session, await launch(start="latest")):
        assert [item.status for item in each.heard(TodosChanged)[-1].todos] == ["completed", "in_progress"]


@pytest.mark.parametrize("statuses", [["in_progress"] * 2, ["pending"] * 21, ["finished"]])
async def test_a_bad_list_changes_nothing(launch, model, statuses):
    model.script(todo("pending"), todo(*statuses), "Done.")
    session = await launch()
    await session.say("go")
    assert model.results()[0]["is_error"]
    assert len(session.heard(TodosChanged)[-1].todos) == 1


@pytest.mark.parametrize(("status", "reminded"), [("pending", [4]), ("completed", [])])
async def test_three_rounds_without_an_update_bring_a_reminder_if_items_are_open(launch, model, status, reminded):
    model.script(todo(status), *[call("bash", command="ls")] * 4, "Done.")
    await (await launch()).say("go")
    assert [index for index in range(6) if "open items" in model.last_text(index)] == reminded
