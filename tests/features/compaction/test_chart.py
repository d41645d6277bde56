import re
from collections import Counter

from tests.support.dialogs import DialogApp
from tests.support.scripted_server import call, think
from tui_agent.features.compaction.chart import draw
from tui_agent.protocol.events import Presented, Spent


async def test_the_parts_add_up_to_what_the_server_counted(launch, model, repo):
    (repo / "a.txt").write_text("a longer line\n" * 2000)
    model.script([think("Hm."), call("read_file", path="a.txt")], "Done.")
    session = await launch()
    await session.say("/context")
    assert "Messages" not in session.view.text
    await session.say("read it")
    await session.say("/context")
    rows = {label: int(n.replace(",", "")) for label, n in re.findall(r"\n  (.+?) +([\d,]+) +\d+%", session.view.text)}
    assert {"Working habits", "Your prompts", "Replies", "Thinking", "Tool calls"} < rows.keys()
    assert max(rows, key=rows.get) == "Tool results"
    assert abs(sum(rows.values()) - session.heard(Spent)[-1].usage.total) <= len(rows)


def test_it_fits_a_small_screen(snap_compare):
    prompt = Counter({"Working habits": 240, "Instructions": 2_100, "Skills": 400, "Tools (14)": 2_600})
    messages = Counter({"Tool results": 71_000, "Tool calls": 22_000, "Replies": 9_000, "Your prompts": 700})
    page = draw(200_000, 124_000, {"Prompt": prompt, "Messages": messages})
    app = DialogApp()

    async def show(pilot):
        app.host.handle(Presented(page))
        for line in page.text.splitlines():
            await app.sees(line)
        await pilot.pause()

    assert snap_compare(app, run_before=show)
