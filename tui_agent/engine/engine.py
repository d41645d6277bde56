"""Takes ops from the clients and hands each to the part that it concerns."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import lru_cache
from typing import assert_never

from tui_agent.agent.agent import Agent, Services
from tui_agent.agent.context import Context
from tui_agent.agent.context_window import ContextWindows
from tui_agent.agent.model_call import RetryPolicy
from tui_agent.config.saving import save_user_setting
from tui_agent.engine.clients import Client, Clients, serving
from tui_agent.engine.commands.conversation import ConversationCommands
from tui_agent.engine.commands.rewind import RewindCommand
from tui_agent.engine.commands.settings import SettingsCommands, cycle_mode, set_mode
from tui_agent.engine.commands.sharing import sharing_commands
from tui_agent.engine.commands.status import status_command
from tui_agent.engine.decisions import Decisions
from tui_agent.engine.drafts import offer_draft, recover_draft, save_draft
from tui_agent.engine.faults import explain
from tui_agent.engine.host import AgentHost
from tui_agent.engine.input import InputRouter
from tui_agent.engine.models import ModelResolver
from tui_agent.engine.notifications import Notifications
from tui_agent.engine.onboarding import ask_to_connect, check_flags, connect, first_conversation, settle_trust
from tui_agent.engine.presence import Presence
from tui_agent.engine.remote.finding import running_notice
from tui_agent.engine.remote.records import Records
from tui_agent.engine.retention import keep_pruned
from tui_agent.engine.settings_watch import SettingsWatch
from tui_agent.engine.setup import Setup
from tui_agent.engine.wiring import build_features
from tui_agent.features.mentions import as_mention
from tui_agent.features.undo import Undo
from tui_agent.protocol import events, ops
from tui_agent.protocol.errors import UserError
from tui_agent.store.conversations import Conversations
from tui_agent.store.database import Store
from tui_agent.store.spending import Spending
from tui_agent.store.transcript import Transcript
from tui_agent.system.file_index import FileIndex
from tui_agent.system.processes import raise_open_file_limit
from tui_agent.system.spawner import Spawner


class Engine:
    def __init__(self, setup: Setup, emit: Callable[[events.Event], None], retries: RetryPolicy | None = None) -> None:
        """`emit` hears for the first client, whose ops come through `serve`."""
        raise_open_file_limit()
        self._setup = setup
        self._first = Client(emit)
        self.clients = Clients(self._first)
        self._emit = emit = self.clients.emit
        self._store = store = Store(setup.state_dir)
        self._conversations = Conversations(store)
        self._spawner = Spawner()
        self._spawner.added_variables = lambda: setup.settings.variables()
        self._decisions = Decisions(setup, self.clients)
        self._file_index = lru_cache(maxsize=2)(FileIndex)
        self._models = ModelResolver(setup)
        self._settings = SettingsCommands(setup, self._models)
        self._services = Services(
            store,
            Spending(store),
            ContextWindows(store),
            setup.gate,
            self._decisions,
            self._models,
            retries or RetryPolicy(attended=not setup.options.headless),
            emit,
            max_budget_usd=setup.options.max_budget_usd,
            project_name=setup.project.name,
        )
        self.host = AgentHost(setup, self._services, self.clients, self._announce_if_idle)
        self._in_order: asyncio.Queue[tuple[Client, ops.Op]] = asyncio.Queue()
        self._handling = True
        self._ending = asyncio.Event()
        self._notifications = Notifications(self.clients, self.host, self._services, headless=setup.options.headless)
        self.presence = Presence(self.clients, self.host, self._has_work, self._ending.set)

    async def serve(self, inbound: asyncio.Queue[ops.Op]) -> events.Stopped:
        """Runs until `Quit`. Raises `UserError` if the run cannot start."""
        async with AsyncExitStack() as cleanup:
            cleanup.callback(self._store.close)
            cleanup.push_async_callback(self._spawner.close)
            cleanup.push_async_callback(self._models.close)
            cleanup.push_async_callback(self._notifications.close)
            tasks = [asyncio.create_task(each) for each in (self._work(), self._listen(inbound), self._ending.wait())]
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            self.presence.close()
            self._notifications.stop()
            conversation = await self.host.close()
        done.pop().result()
        return events.Stopped(conversation)

    def attach(self, hear: Callable[[events.Event], None], conversation: str = "") -> Client:
        """One more client, which first hears a snapshot. Raises `UserError` if there is nothing to show it."""
        shown = self.clients.latest.shown
        if conversation and not (shown and shown.conversation == conversation):
            shown = self.host.find(conversation)
        if shown is None or self._ending.is_set():
            raise UserError("That conversation is no longer running. `tui-agent sessions` lists those that are.")
        self.presence.arrive(client := Client(hear), shown)
        hear(events.PromptsRecalled(self._conversations.prompts()))
        return client

    def receive(self, client: Client, message: ops.Op) -> None:
        """Answers, drafts and farewells jump the queue: the op in front of them may be waiting for just that."""
        op = message.op if isinstance(message, ops.Request) else message
        if client not in self.clients.attached:
            return
        self.clients.latest = client
        self._notifications.note_op(leaves=isinstance(op, ops.Leave))
        match op:
            case ops.Decide():
                is_late = not self._decisions.answer(op.decision, op.answer) and op is not message
                self._reply(client, message, "That decision no longer waits." if is_late else None)
            case ops.Leave(detaches=True) if self.presence.cannot_stay:
                self._reply(client, message, self.presence.cannot_stay)
            case ops.Leave():
                self._reply(client, message, None)
                self.presence.leave(client, detaches=op.detaches)
                for view in list(client.views):
                    self._close_view(client, view)
                if client.shown and not self.clients.attached:
                    offer_draft(client.shown)  # to whoever attaches next
            case ops.SaveDraft():
                if agent := self.host.find(op.agent):
                    save_draft(agent, op.text)
                self._reply(client, message, None)
            case ops.Quit():
                self._reply(client, message, None)
                self.quit()
            case _:
                self._in_order.put_nowait((client, message))

    def quit(self) -> None:
        self._ending.set()

    async def _listen(self, inbound: asyncio.Queue[ops.Op]) -> None:
        while True:
            # This Quit holds after its client has left too: it is how a signal ends a detached engine.
            if isinstance(op := await inbound.get(), ops.Quit):
                self.quit()
            else:
                self.receive(self._first, op)

    async def _work(self) -> None:
        await settle_trust(self._setup, self._decisions, self._emit)
        self._assemble()
        await self._start()
        while True:
            self._handling = False
            client, message = await self._in_order.get()
            self._handling = True
            with serving(client):
                try:
                    await self._handle(client, message.op if isinstance(message, ops.Request) else message)
                    self._reply(client, message, None)
                except Exception as error:
                    self._reply(client, message, explain(error))
            self._handling = False
            self._announce_if_idle()

    def _reply(self, client: Client, message: ops.Op, error: str | None) -> None:
        if isinstance(message, ops.Request) and client in self.clients.attached:
            client.hear(events.Replied(message.id, error))
        elif error:
            with serving(client):
                self._emit(events.OpFailed(error))

    def _assemble(self) -> None:
        setup, services = self._setup, self._services
        self._models.usual = setup.connection
        context = Context(
            setup.project,
            setup.options,
            setup.state_dir,
            self._store,
            self._spawner,
            lambda: setup.settings,
            lambda: setup.trusted,
            self._emit,
            self.host,
            setup.saved_answers,
        )
        undo = Undo(context)
        services.features = [SettingsWatch(context, setup, self._decisions), *build_features(context, undo)]
        commands = [
            *ConversationCommands(self._conversations, self.host).table(),
            *self._settings.table(),
            *RewindCommand(undo, self.host.is_busy).table(),
            *sharing_commands(),
            status_command(setup),
        ]
        self._input = InputRouter(setup, services, self.host, commands)

    async def _start(self) -> None:
        setup, options = self._setup, self._setup.options
        resume = first_conversation(options, self._conversations)
        await self.host.switch(resume, "resume" if resume else "startup")
        lead = self.host.shown
        check_flags(setup, lead)
        if not (resume or options.headless or options.prompt):
            recover_draft(lead)
        self._input.list_commands()
        self._emit(events.ModelsListed(tuple(self._models.names())))
        self._emit(events.PromptsRecalled(self._conversations.prompts()))
        if damaged := self._store.set_aside:
            lead.transcript.flash(f"The store was damaged, so a new one was begun. The old one is {damaged}.", "error")
        for warning in setup.settings.warnings:
            lead.transcript.flash(warning, "warning")
        for record in () if options.headless else Records(setup.state_dir).live():
            if not record.has_screen:
                lead.transcript.flash(running_notice(record, self._conversations.title(record.shown)))
        if lead.needs_login:
            ask_to_connect(lead)
        if options.start == "pick":
            self._emit(events.DraftOffered(lead.id, options.prompt or ""))
            self._in_order.put_nowait((self._first, ops.Submit(lead.id, "/resume", typed=False)))
        elif options.prompt:
            first = ops.Submit(lead.id, options.prompt, literal=options.prompt_is_literal)
            self._in_order.put_nowait((self._first, first))
        self.host.detach(lead.resolved_model.provider.warm_up(), holds_run=False)
        self.host.detach(keep_pruned(setup.state_dir, lambda: setup.settings), holds_run=False)

    async def _handle(self, client: Client, op: ops.BareOp) -> None:
        if isinstance(op, ops.LoadTranscript):
            return self._load_transcript(client, op)
        if (agent := self.host.addressed(id := getattr(op, "agent", ""))) is None:
            if isinstance(op, ops.Submit) and op.typed:
                self._emit(events.DraftOffered(self.host.shown.id, op.text))
            raise UserError(f"There is no agent {id}. It may have stopped.")
        match op:
            case ops.Submit():
                self._setup.refresh()
                await self._input.submit(agent, op)
            case ops.Interrupt():
                self.host.interrupt(agent)
            case ops.TakeBack():
                self.host.take_back(agent)
            case ops.ShellEnded():
                self._input.terminal.ended(agent, op.exit_code)
            case ops.CycleMode():
                cycle_mode(agent, self._setup.options)
            case ops.Rewind():
                await self._input.submit(agent, ops.Submit(agent.id, "/rewind", typed=False))
            case ops.SetMode():
                set_mode(agent, op.mode, self._setup.options)
            case ops.SetModel():
                await self._settings.model(agent, op.model)
            case ops.Open():
                resume = op.conversation
                if resume and not self.host.find(resume):
                    resume = self._conversations.find(resume)
                await self.host.switch(resume, "resume" if resume else "startup")
            case ops.MatchFiles():
                self.host.detach(self._match_files(agent, op.query), holds_run=False)
            case ops.CloseView():
                self._close_view(client, op.view)
            case ops.SaveTheme():
                save_user_setting("theme", op.name)
            case ops.Connect():
                self.host.detach(connect(op, self._setup, self._models, agent))
            case ops.Decide() | ops.Quit() | ops.Leave() | ops.SaveDraft():
                pass
            case _:
                assert_never(op)
        return None

    def _load_transcript(self, client: Client, op: ops.LoadTranscript) -> None:
        """An agent that has stopped has one too."""
        id = op.agent or self.host.shown.id
        if not self._store.value("SELECT 1 FROM agents WHERE id = ?", id):
            raise UserError(f"There is no agent {id}.")
        if client in self.clients.attached:
            client.hear(Transcript(self._store, id, self._emit).page(op.before))

    def _close_view(self, client: Client, view: str) -> None:
        client.views.discard(view)
        if not any(view in each.views for each in self.clients.attached):
            for feature in self._services.features:
                feature.on_view_closed(view)

    def _has_work(self) -> bool:
        is_busy = self._handling or not self._in_order.empty() or not self.host.is_idle
        return is_busy or bool(self.clients.state.decisions) or any(f.has_work_ahead() for f in self._services.features)

    async def _match_files(self, agent: Agent, query: str) -> None:
        setup, root = self._setup, agent.workspace.root
        below = setup.options.folder.relative_to(setup.project.checkout)
        files = (as_mention(path, root, below) for path in await self._file_index(root).match(query))
        others = (name for feature in self._services.features for name in feature.mentions(query))
        self._emit(events.FilesMatched(query, (*files, *others)))

    def _announce_if_idle(self) -> None:
        if self.host.is_idle and self._in_order.empty() and not self._handling:
            self._input.list_commands()
            self._emit(events.AllIdle())
