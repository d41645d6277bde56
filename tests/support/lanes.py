"""Reads a session's lanes as the user sees them."""

from pathlib import Path

from tui_agent.protocol.events import PanelChanged


def panel(session):
    return next((each.panel for each in session.heard(PanelChanged)[::-1] if each.panel.title == "Lanes"), None)


def rows(session):
    return {row.label: row for row in panel(session).rows} if panel(session) else {}


def folder(session):
    return Path(session.status.folder)


async def lane(session, name):
    """Makes or shows it, and returns its folder."""
    await session.say(f"/lane {name}")
    assert folder(session).name == name, session.notices
    return folder(session)
