"""The main screen: its layout, and the keys that belong to no one panel."""

import time
from collections.abc import Sequence

from textual import events as input_events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.timer import Timer
from textual.widgets import Input, TextArea

from tui_agent.protocol.events import Event
from tui_agent.protocol.ops import CycleMode, Interrupt, LoadTranscript, Rewind
from tui_agent.ui.chat.view import ChatView
from tui_agent.ui.controller import Controller
from tui_agent.ui.panels.activity import Activity
from tui_agent.ui.panels.backdrop import Across, Down
from tui_agent.ui.panels.footer import Footer
from tui_agent.ui.panels.line import Panel
from tui_agent.ui.panels.title import TitleLine
from tui_agent.ui.panels.todos import TodoPanel, TodoSummary
from tui_agent.ui.state import TranscriptEvent

WIDE_COLUMNS = 110
TALL_ROWS = 30
CHAT_FRAME_SECONDS = 0.04
DOUBLE_ESCAPE_SECONDS = 0.8
DOUBLE_CANCEL_SECONDS = 2.0


class MainScreen(Screen[None]):
    AUTO_FOCUS = "DraftEditor"
    BLANK = True
    DEFAULT_CSS = """
    MainScreen {
        background: $background;
        #body { height: 1fr; }
        #column { width: 1fr; }
    }
    """
    BINDINGS = [  # noqa: RUF012
        Binding("escape", "escape"),
        Binding("tab", "switch_focus"),
        Binding("shift+tab", "cycle_mode"),
        Binding("ctrl+o", "expand"),
        Binding("ctrl+t", "toggle_todos"),
        Binding("pageup", "scroll_chat('page_up')"),
        Binding("pagedown", "scroll_chat('page_down')"),
        Binding("ctrl+home", "scroll_chat('to_top')"),
        Binding("ctrl+end", "scroll_chat('to_bottom')"),
    ]

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._state = controller.state
        self._prompt = controller.prompt
        self._body = Across(id="body")
        self._chat = ChatView()
        self._footer = Footer()
        self._todos = TodoPanel()
        self._summary = TodoSummary()
        self._panels: list[Panel] = []
        self._todos_wanted: bool | None = None
        """The user's choice by key; until they make one, the width decides."""
        self._idle_escape_at = -DOUBLE_ESCAPE_SECONDS
        self._quit_window: Timer | None = None
        self._chat_resting = self._chat_stale = False

    def compose(self) -> ComposeResult:
        yield TitleLine()
        with self._body:
            with Down(id="column"):
                yield self._chat
                yield Activity()
                yield self._summary
                yield self._prompt
            yield self._todos
        yield self._footer

    def on_mount(self) -> None:
        self._panels = list(self.query(Panel))
        self._pad_body()
        self._show()

    def on_resize(self) -> None:
        self._pad_body()
        self._place_todos()

    def on_screen_resume(self) -> None:
        self._show()  # a dialog has closed, so fewer decisions wait

    def receive(self, events: Sequence[Event]) -> None:
        for event in events:
            self._controller.handle(event)
        if any(isinstance(event, TranscriptEvent) and event.agent == self._state.shown_id for event in events):
            self._sync_chat()
        self._show()

    def claim_typing(self, event: input_events.Key | input_events.Paste) -> None:
        """Typing goes to the prompt, wherever the focus was."""
        typing = isinstance(event, input_events.Paste) or (event.is_printable and event.key != "space")
        if typing and not self._state.children:
            self.set_focus(self._prompt.editor)

    def on_chat_view_earlier_wanted(self, message: ChatView.EarlierWanted) -> None:
        self._controller.send(LoadTranscript(self._state.shown_id, message.before))

    def on_chat_view_child_opened(self, message: ChatView.ChildOpened) -> None:
        self._state.children.append(message.agent)
        self._controller.send(LoadTranscript(message.agent))
        self.set_focus(self._chat)
        self._show()

    def action_escape(self) -> None:
        state = self._state
        if state.children:
            state.children.pop()
            self._show()
        elif self.focused is not self._prompt.editor:
            self.set_focus(self._prompt.editor)
        elif state.shown.busy:
            self._controller.send(Interrupt(state.opened))
        elif not state.opened:
            self._controller.take_back_unsent()
            self._show()
        elif time.monotonic() - self._idle_escape_at < DOUBLE_ESCAPE_SECONDS:
            self._idle_escape_at = -DOUBLE_ESCAPE_SECONDS
            self._controller.send(Rewind(state.opened))
        else:
            self._idle_escape_at = time.monotonic()

    def action_cancel(self) -> None:
        """Ctrl+C, here and in dialogs."""
        if selected := self._take_selection():
            self._controller.desktop.copy(selected)
            self._controller.toast("Copied")
            return
        has_draft = self.is_active and self._prompt.display and bool(self._prompt.editor.text)
        if self._quit_window:
            self._quit_window.stop()
            if not has_draft:
                self._controller.leave()
                return
        if has_draft:
            self._prompt.clear()
        self._footer.remind("Press Ctrl+C again to quit")
        self._quit_window = self.set_timer(DOUBLE_CANCEL_SECONDS, self._close_quit_window)

    def action_switch_focus(self) -> None:
        to_prompt = self.focused is self._chat and not self._state.children
        self.set_focus(self._prompt.editor if to_prompt else self._chat)

    def action_cycle_mode(self) -> None:
        if not self._state.children:
            self._controller.to_agent(CycleMode)

    def action_expand(self) -> None:
        self._chat.toggle_expanded()

    def action_scroll_chat(self, move: str) -> None:
        getattr(self._chat, move)()

    def action_toggle_todos(self) -> None:
        self._todos_wanted = not self._todos.display
        self._place_todos()

    def _sync_chat(self) -> None:
        """The first change shows at once; a run of changes is then drawn at a pace that leaves time for keys."""
        self._chat_stale = self._chat_resting
        if not self._chat_resting:
            self._chat_resting = True
            self._chat.sync_changes()
            self.set_timer(CHAT_FRAME_SECONDS, self._wake_chat)

    def _wake_chat(self) -> None:
        self._chat_resting = False
        if self._chat_stale:
            self._sync_chat()

    def _show(self) -> None:
        if (transcript := self._state.shown.transcript) is not self._chat.transcript:
            self._chat.show(transcript)
        returned = not self._prompt.display and not self._state.children
        self._state.waiting = self._controller.dialogs.waiting
        for panel in self._panels:
            panel.show(self._state)
        self._place_todos()
        if returned:
            self.set_focus(self._prompt.editor)

    def _pad_body(self) -> None:
        # Textual's breakpoints come after the first frame, which would then be styled and painted twice.
        self._body.styles.padding = (int(self.app.size.height >= TALL_ROWS), 0, 0, 0)

    def _place_todos(self) -> None:
        is_open = self.app.size.width >= WIDE_COLUMNS if self._todos_wanted is None else self._todos_wanted
        self._todos.display = is_open
        self._summary.display = not is_open and bool(self._state.shown.todos)

    def _take_selection(self) -> str:
        screen, focused = self.app.screen, self.app.focused
        if selected := screen.get_selected_text():
            screen.clear_selection()
        elif isinstance(focused, TextArea | Input) and (selected := focused.selected_text):
            focused.action_cursor_right()
        return selected or ""

    def _close_quit_window(self) -> None:
        self._quit_window = None
        self._footer.remind("")
