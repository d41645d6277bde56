from tests.support.dialogs import DialogApp
from tui_agent.features.skills.discovery import discover
from tui_agent.features.skills.views import skills_menu
from tui_agent.protocol.events import Presented


def test_skills_menu(snap_compare, repo, write):
    write(repo / "skills/release/SKILL.md", front="description: Cut a release [v2]\nallowed-tools: Bash(git tag *)")
    write(repo / "skills/broken/SKILL.md", front="allowed-tools: [Read")
    write(repo / ".claude/commands/web/port.md", front="description: Port a page")
    app = DialogApp()

    async def show(pilot):
        app.host.handle(Presented(skills_menu(discover(repo, repo, False), False, ())))
        await app.sees("writing-tests")
        await pilot.pause()

    assert snap_compare(app, run_before=show)
