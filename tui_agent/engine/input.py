"""Sorts what the user sends into prompts, `/commands` and `!commands`."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from tui_agent.agent.agent import Services
from tui_agent.agent.calls import run_for_user
from tui_agent.agent.feature import Command
from tui_agent.engine.session import Session
from tui_agent.engine.setup import Setup
from tui_agent.features.shell import MAX_SECONDS
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.events import ConnectNeeded, DraftOffered
from tui_agent.protocol.menus import CommandInfo
from tui_agent.protocol.messages import valid_unicode
from tui_agent.protocol.ops import MAX_PROMPT_CHARS
from tui_agent.store.conversations import Conversations

# A second slash or a dot makes it a path, and the line a prompt.
_COMMAND = re.compile(r"/([\w:-]+)(?:\s+(.*))?", re.DOTALL)
_CHARS_PER_TOKEN = 4


class InputRouter:
    def __init__(self, setup: Setup, services: Services, built_in: Sequence[Command]) -> None:
        self._setup = setup
        self._services = services
        self._built_in = built_in

    def listing(self) -> tuple[CommandInfo, ...]:
        return tuple(command.info for command in self._commands().values())

    async def submit(self, session: Session, text: str, typed: bool) -> None:
        """Text that is refused goes back to the draft."""
        text = valid_unicode(text)
        if not text.strip():
            return
        try:
            if len(text) > MAX_PROMPT_CHARS:
                raise UserError(f"The prompt has {len(text):,} characters; the limit is {MAX_PROMPT_CHARS:,}.")
            if typed and not self._setup.options.headless:
                Conversations(self._services.store).remember_prompt(text)
            await self._route(session, text)
        except Exception:
            if typed:
                session.lead.emit(DraftOffered(session.lead.id, text))
            raise

    async def _route(self, session: Session, text: str) -> None:
        headless = self._setup.options.headless
        if match := _COMMAND.fullmatch(text.strip()):
            name, commands = match[1].casefold(), self._commands()
            if command := commands.get(name):
                return await self._run_command(session, command, text, match[2] or "")
            if not headless:
                near = "".join(f" Did you mean /{each}?" for each in get_close_matches(name, commands, n=1))
                raise UserError(f"There is no command /{match[1]}.{near} /help lists them.")
        # Piped text may start with anything, and must never run as the user's own command.
        if text.startswith("!") and text[1:].strip() and not headless:
            return self._run_shell(session, text)
        return self._send_prompt(session, text)

    async def _run_command(self, session: Session, command: Command, typed: str, arguments: str) -> None:
        lead = session.lead
        if command.takes_turn:
            session.touch(lead.status.title or typed)
            session.runner.run_errand(typed, lambda: command.run(lead, arguments))
        else:
            await command.run(lead, arguments)

    def _run_shell(self, session: Session, typed: str) -> None:
        lead, command = session.lead, typed[1:].strip()
        intro = f"The user ran this command themselves:\n$ {command}"
        session.touch(lead.status.title or typed)
        arguments = {"command": command, "timeout": MAX_SECONDS}
        session.runner.run_errand(typed, lambda: run_for_user(lead, "bash", arguments, intro))

    def _send_prompt(self, session: Session, text: str) -> None:
        lead = session.lead
        if not self._setup.connection.is_set:
            lead.emit(ConnectNeeded(lead.model))
            raise UserError("There is no model to send that to yet.")
        if len(text) > lead.window * _CHARS_PER_TOKEN:
            raise UserError(
                f"The prompt has {len(text):,} characters, too many for a window of {lead.window:,} tokens."
                " Save it to a file and name the file instead."
            )
        session.touch(lead.status.title or text)
        lead.inbox.post(text, typed=text, wakes=True)

    def _commands(self) -> dict[str, Command]:
        """The first command of each name wins, so no file can replace a built-in one."""
        commands: dict[str, Command] = {}
        offered = (command for feature in self._services.features for command in feature.commands())
        for command in (*self._built_in, *offered):
            commands.setdefault(command.info.name.casefold(), command)
        return commands
