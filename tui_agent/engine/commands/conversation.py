"""Commands that start, name and resume conversations."""

from collections.abc import Awaitable, Callable
from datetime import datetime

from tui_agent.agent.agent import Agent
from tui_agent.agent.feature import Command, OpenSource
from tui_agent.engine.session import Session
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.events import Presented
from tui_agent.protocol.menus import CommandInfo, Menu, MenuItem
from tui_agent.store.conversations import Conversations


class ConversationCommands:
    def __init__(
        self,
        conversations: Conversations,
        session: Callable[[], Session],
        switch: Callable[[str | None, OpenSource], Awaitable[None]],
    ) -> None:
        self._conversations = conversations
        self._session = session
        self._switch = switch

    def table(self) -> list[Command]:
        return [
            Command(CommandInfo("new", "Start a new conversation; this one stays saved"), self.new),
            Command(CommandInfo("clear", "The same as /new"), self.new),
            Command(CommandInfo("resume", "Open an earlier conversation", "[id]"), self.resume),
            Command(CommandInfo("rename", "Give this conversation a title", "<title>"), self.rename),
        ]

    async def new(self, agent: Agent, arguments: str) -> None:
        self._require_idle()
        await self._switch(None, "clear")
        # A fresh history is all that was asked for.
        lead = self._session().lead
        lead.set_mode(agent.mode)
        lead.report(model=agent.model)
        lead.state.set("model", agent.state.get("model"))

    async def resume(self, agent: Agent, wanted: str) -> None:
        if not wanted:
            items = tuple(
                MenuItem(
                    each.title,
                    f"{datetime.fromtimestamp(each.updated):%Y-%m-%d %H:%M}  {each.id}",
                    f"/resume {each.id}",
                )
                for each in self._conversations.newest_first()
                if each.id != agent.conversation
            )
            hint = "" if items else "This project has no other conversation yet."
            agent.emit(Presented(Menu("Resume a conversation", items, hint)))
        elif (conversation := self._conversations.find(wanted)) != agent.conversation:
            self._require_idle()
            await self._switch(conversation, "resume")

    async def rename(self, agent: Agent, title: str) -> None:
        if not title:
            raise UserError("Give the new title: /rename Fix the login test")
        self._session().touch(title)

    def _require_idle(self) -> None:
        if self._session().runner.is_busy:
            raise UserError("The agent is working. Press Esc to stop it first.")
