"""Takes ops from a front end and hands each to the part that it concerns."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from typing import Any, assert_never

from tui_agent.agent.agent import Services
from tui_agent.agent.feature import OpenSource
from tui_agent.agent.recovery import Patience
from tui_agent.agent.surroundings import Surroundings
from tui_agent.agent.windows import Windows
from tui_agent.config.saving import save_user_setting
from tui_agent.engine.commands.conversation import ConversationCommands
from tui_agent.engine.commands.rewind import RewindCommand
from tui_agent.engine.commands.settings import SettingsCommands
from tui_agent.engine.commands.sharing import sharing_commands
from tui_agent.engine.decisions import Decisions
from tui_agent.engine.faults import explain
from tui_agent.engine.input import InputRouter
from tui_agent.engine.onboarding import check_flags, connect, settle_trust
from tui_agent.engine.session import Session
from tui_agent.engine.setup import Setup
from tui_agent.engine.wiring import build_features
from tui_agent.features.undo import Undo
from tui_agent.models.anthropic import AnthropicProvider
from tui_agent.protocol import events, ops
from tui_agent.protocol.errors import UserError
from tui_agent.store.conversations import Conversations
from tui_agent.store.database import Store
from tui_agent.store.spending import Spending
from tui_agent.store.transcript import Transcript
from tui_agent.workspace.file_index import FileIndex
from tui_agent.workspace.spawner import Spawner


class Engine:
    def __init__(self, setup: Setup, emit: Callable[[events.Event], None], patience: Patience | None = None) -> None:
        self._setup = setup
        self._emit = emit
        self._store = store = Store(setup.state_dir)
        self._conversations = Conversations(store)
        self._spawner = Spawner()
        self._decisions = Decisions(setup, emit)
        self._files = FileIndex(setup.project.checkout)
        self._services = Services(
            store,
            Spending(store),
            Windows(store),
            setup.gate,
            self._decisions,
            AnthropicProvider(setup.connection),
            patience or Patience(attended=not setup.options.headless),
            emit,
            max_budget_usd=setup.options.max_budget_usd,
        )
        self._session: Session | None = None
        self._in_order: asyncio.Queue[ops.Op] = asyncio.Queue()
        self._background: set[asyncio.Task[None]] = set()

    @property
    def session(self) -> Session:
        assert self._session
        return self._session

    async def serve(self, inbound: asyncio.Queue[ops.Op]) -> events.Stopped:
        """Runs until `Quit`. Raises `UserError` if the run cannot start."""
        async with AsyncExitStack() as cleanup:
            cleanup.callback(self._store.close)
            cleanup.push_async_callback(self._spawner.close)
            cleanup.push_async_callback(lambda: self._services.provider.close())
            tasks = [asyncio.create_task(self._work()), asyncio.create_task(self._listen(inbound))]
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in (*tasks, *self._background):
                task.cancel()
            await asyncio.gather(*tasks, *self._background, return_exceptions=True)
            conversation = await self._session.close() if self._session else None
        done.pop().result()
        return events.Stopped(conversation)

    async def _listen(self, inbound: asyncio.Queue[ops.Op]) -> None:
        """Answers and Quit jump the queue: the op in front of them may be waiting for just that."""
        while not isinstance(op := await inbound.get(), ops.Quit):
            if isinstance(op, ops.Decide):
                self._decisions.answer(op.decision, op.answer)
            else:
                self._in_order.put_nowait(op)

    async def _work(self) -> None:
        await self._start()
        while True:
            await self._reporting_faults(self._handle(op := await self._in_order.get()))
            if isinstance(op, ops.Submit):
                self._announce_if_idle()

    async def _start(self) -> None:
        setup, services = self._setup, self._services
        await settle_trust(setup, self._decisions, self._emit)
        services.provider = AnthropicProvider(setup.connection)
        services.windows.server, services.windows.configured = setup.connection.url, setup.settings.context_window
        surroundings = Surroundings(
            setup.project,
            setup.options,
            setup.state_dir,
            self._store,
            self._spawner,
            lambda: setup.settings,
            lambda: setup.trusted,
            self._emit,
        )
        undo = Undo(surroundings)
        services.features = build_features(surroundings, undo)
        self._rewind = RewindCommand(undo, lambda agent: self.session.runner.is_busy)
        self._settings_commands = SettingsCommands(setup)
        self._conversation_commands = ConversationCommands(self._conversations, lambda: self.session, self._switch)
        commands = [
            *self._conversation_commands.table(),
            *self._settings_commands.table(),
            *self._rewind.table(),
            *sharing_commands(),
        ]
        self._input = InputRouter(setup, services, commands)
        await self._switch(resume := self._first_conversation(), "resume" if resume else "startup")
        lead = self.session.lead
        check_flags(setup, lead)
        self._emit(events.PromptsRecalled(self._conversations.prompts()))
        if damaged := self._store.set_aside:
            lead.transcript.flash(f"The store was damaged, so a new one was begun. The old one is {damaged}.", "error")
        for warning in setup.settings.warnings:
            lead.transcript.flash(warning, "warning")
        if not setup.connection.is_set:
            self._emit(events.ConnectNeeded(lead.model))
        if setup.options.start == "pick":
            await self._conversation_commands.resume(lead, "")
        if setup.options.prompt:
            self._in_order.put_nowait(ops.Submit(lead.id, setup.options.prompt))
        self._in_background(services.provider.warm_up())

    def _first_conversation(self) -> str | None:
        options = self._setup.options
        if options.resume:
            return self._conversations.find(options.resume)
        if options.start != "latest":
            return None
        if not (known := self._conversations.newest_first()):
            raise UserError("This project has no conversation to continue. Start one without -c.")
        return known[0].id

    async def _switch(self, resume: str | None, source: OpenSource) -> None:
        """Opens another conversation. If it cannot be had, the present one stays."""
        before, self._session = self._session, Session(self._setup, self._services, resume, self._announce_if_idle)
        if before:
            await before.close()
        await self._session.open(source)
        self._emit(events.CommandsListed(self._input.listing()))

    async def _handle(self, op: ops.Op) -> None:
        session = self.session
        match op:
            case ops.Submit(_, text, typed):
                await self._input.submit(session, text, typed)
            case ops.Interrupt():
                session.runner.interrupt()
            case ops.CycleMode():
                self._settings_commands.cycle_mode(session.lead)
            case ops.Rewind():
                await self._rewind.rewind(session.lead, "")
            case ops.LoadTranscript(agent, before):
                self._emit(Transcript(self._store, agent, self._emit).page(before))
            case ops.MatchFiles(_, query):
                self._in_background(self._match_files(query))
            case ops.SaveTheme(name):
                save_user_setting("theme", name)
            case ops.Connect():
                self._in_background(connect(op, self._setup, session.lead))
            case ops.Decide() | ops.Quit():
                pass
            case _:
                assert_never(op)

    async def _match_files(self, query: str) -> None:
        self._emit(events.FilesMatched(query, tuple(await self._files.match(query))))

    def _announce_if_idle(self) -> None:
        if not self.session.runner.is_busy and self._in_order.empty():
            self._emit(events.AllIdle())

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(self._reporting_faults(work))
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    async def _reporting_faults(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except Exception as error:
            self._emit(events.Toast(explain(error), "error"))
