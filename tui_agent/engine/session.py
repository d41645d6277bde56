"""The conversation that is open: its lock, its lead and the lead's runner."""

from collections.abc import Callable
from pathlib import Path

from tui_agent.agent.agent import Agent, Profile, Services
from tui_agent.agent.calls import settle_open_calls
from tui_agent.agent.feature import OpenSource
from tui_agent.engine.runner import Runner
from tui_agent.engine.setup import Setup
from tui_agent.permissions.names import our_names
from tui_agent.protocol.events import Opened, StatusChanged
from tui_agent.store.conversations import Conversations
from tui_agent.workspace.workspace import Workspace

TITLE_CHARS = 60


class Session:
    def __init__(self, setup: Setup, services: Services, resume: str | None, on_idle: Callable[[], None]) -> None:
        """Raises `UserError` if the conversation is open elsewhere."""
        self._setup = setup
        self._conversations = Conversations(services.store)
        self.id = resume or self._conversations.create()
        self._lock = self._conversations.lock(self.id)
        self.lead = Agent(self.id, self.id, self._profile(), self._workspace(), services)
        self.runner = Runner(self.lead, on_idle)

    async def open(self, source: OpenSource) -> None:
        lead = self.lead
        settle_open_calls(lead)
        lead.emit(Opened(lead.id, self.id, tuple(lead.tools)))
        lead.emit(StatusChanged(lead.id, lead.status))
        lead.emit(lead.transcript.page())
        self._restore()
        lead.report(title=self._conversations.title(self.id) or "")
        lead.report_usage()
        if not self._setup.options.headless:
            self.runner.return_queued()
        for feature in lead.services.features:
            await feature.on_open(lead, source)

    def touch(self, title: str) -> None:
        """Marks the conversation as used now, under this title."""
        title = " ".join("".join(c if c.isprintable() else " " for c in title.strip()[: TITLE_CHARS * 4]).split())
        title = title if len(title) <= TITLE_CHARS else title[: TITLE_CHARS - 1] + "…"
        self._conversations.touch(self.id, title)
        self.lead.report(title=title)

    async def close(self) -> str | None:
        """Returns the id, if there is something to resume."""
        try:
            await self.runner.stop()
            for feature in self.lead.services.features:
                await feature.on_close(self.lead)
            return None if self._conversations.discard_if_unused(self.id) else self.id
        finally:
            self._lock.release()

    def _profile(self) -> Profile:
        options, settings = self._setup.options, self._setup.settings
        wanted = None if options.tools is None else {name for each in options.tools for name in our_names(each)}
        return Profile(
            "lead",
            self._setup.model,
            settings.mode,
            settings.effort,
            options.max_turns,
            lambda tool: wanted is None or tool in wanted,
        )

    def _workspace(self) -> Workspace:
        setup = self._setup
        return Workspace(setup.project.checkout, setup.options.folder, (setup.state_dir / "output" / self.id).resolve())

    def _restore(self) -> None:
        """Flags beat what the conversation remembers, and only a flag can bypass permissions."""
        lead, options = self.lead, self._setup.options
        if options.mode is None and (mode := lead.state.get("mode")) not in (None, "bypassPermissions"):
            lead.report(mode=mode)
        if options.model is None and (model := lead.state.get("model")):
            lead.report(model=model)
        before = Path(lead.state.get("root", str(lead.workspace.root)))
        if before != lead.workspace.root:
            lead.transcript.notice(
                f"This conversation began in {before}. It now works in {lead.workspace.root}.", "warning"
            )
        lead.state.set("root", str(lead.workspace.root))
