"""Going back to an earlier prompt."""

from collections.abc import Callable

from tui_agent.agent.agent import Agent
from tui_agent.agent.feature import Command
from tui_agent.features.undo import Undo
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.events import DraftOffered, Presented, Toast
from tui_agent.protocol.menus import CommandInfo, Menu, MenuItem


class RewindCommand:
    def __init__(self, undo: Undo, is_busy: Callable[[Agent], bool]) -> None:
        self._undo = undo
        self._is_busy = is_busy

    def table(self) -> list[Command]:
        return [Command(CommandInfo("rewind", "Go back to an earlier prompt"), self.rewind)]

    async def rewind(self, agent: Agent, wanted: str) -> None:
        if self._is_busy(agent):
            raise UserError("The agent is working. Press Esc to stop it first.")
        prompts = list(agent.transcript.prompts().items())
        if not wanted:
            items = tuple(
                MenuItem(" ".join(said.text[:200].split()), f"prompt {number}", f"/rewind {number}")
                for number, (_, said) in enumerate(prompts, 1)
            )
            hint = (
                "The model forgets that prompt and all after it. Files stay as they are."
                if items
                else "Nothing has been sent yet."
            )
            return agent.emit(Presented(Menu("Go back to before…", items[::-1], hint)))
        if not wanted.isdecimal() or not 1 <= int(wanted) <= len(prompts):
            raise UserError(f"There is no prompt {wanted}. /rewind alone lists them.")
        entry, said = prompts[int(wanted) - 1]
        with agent.services.store.transaction():
            agent.history.rewind_to(entry)
            agent.transcript.rewind_to(said.id)
        agent.history_was_cut()
        agent.emit(DraftOffered(agent.id, said.text))
        return agent.emit(Toast("Went back. Files are as they were a moment ago."))
