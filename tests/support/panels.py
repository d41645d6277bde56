"""Side panels as features would supply them."""

from dataclasses import replace

from tui_agent.protocol.events import PanelChanged
from tui_agent.protocol.menus import RowAction
from tui_agent.protocol.panels import PanelRow, SidePanel

NOW = 1_000_000.0
LANES = SidePanel(
    "Lanes",
    "left",
    0,
    (
        PanelRow("main", "main", "idle", "muted", command="/lane main"),
        PanelRow(
            "fix-auth",
            "fix-auth",
            "asks",
            "warning",
            notes=("+12 -3  $0.08",),
            is_shown=True,
            command="/lane fix-auth",
            actions=(RowAction("l", "land", "/land fix-auth"), RowAction("s", "shell", "/shell fix-auth")),
        ),
        PanelRow("docs", "docs", "busy", "active", alert="conflicts with fix-auth in auth.py", command="/lane docs"),
    ),
    "/lane NAME makes one.",
    "3 lanes, 1 asks",
    numbered=True,
    actions=(RowAction("n", "new", "/lane"),),
)
TEAM = SidePanel(
    "Team",
    "left",
    1,
    (PanelRow("wren", "wren coder", "#2", "active", command="/team wren"), PanelRow("moth", "moth tests", "idle")),
    "Ask for a team.",
    "2 teammates",
)
TASKS = SidePanel(
    "Tasks",
    "right",
    0,
    (
        PanelRow("1", "#1 parser", "landed", "good"),
        PanelRow("2", "#2 checker", "wren", "active"),
        *(PanelRow(str(n), f"#{n} document part {n}", "waits #2", "muted") for n in range(3, 41)),
    ),
    "/tasks adds one.",
    "1/40 tasks",
)
JOBS = SidePanel("Jobs", "right", 1, (PanelRow("j", "npm run dev", since=NOW - 250),), "Ask to run one.", "1 job")
BUSY = tuple(PanelChanged(panel) for panel in (TEAM, LANES, JOBS, TASKS))
EMPTY = tuple(PanelChanged(replace(event.panel, rows=(), summary="")) for event in BUSY)
