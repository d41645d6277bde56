"""The first-run screen: take a key or a server's URL, and have the engine test it."""

import re
from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input, Static

from tui_agent.protocol.events import ConnectNeeded
from tui_agent.protocol.ops import Connect, Op
from tui_agent.ui.dialogs.frame import Dialog, Frame, key_hints
from tui_agent.ui.text import printable

# Errors are worded for the chat, where a command leads to the fields that are already open here.
_BY_COMMAND = re.compile(r" with /(?:login|model)\b[^.]*")


class ConnectScreen(Dialog):
    DEFAULT_CSS = """
    ConnectScreen {
        Frame { max-width: 76; padding: 1 2 0 2; }
        #welcome { margin-bottom: 1; }
        Input {
            padding: 0 1;
            background: transparent;
            border: round $border-blurred;
            border-title-color: $text-muted;
            &:focus {
                background-tint: transparent;
                border: heavy $accent;
                border-title-color: $foreground;
                border-title-style: bold;
            }
        }
        #status { margin-top: 1; min-height: 1; max-height: 6; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(self, needed: ConnectNeeded, send: Callable[[Op], None], *, is_first: bool) -> None:
        super().__init__()
        self._is_first = is_first
        self._needed = needed
        self._send = send
        self._testing = False
        self._status = Static(id="status")

    def compose(self) -> ComposeResult:
        fields = {
            "API key": Input(password=True, placeholder="Paste your key", id="key"),
            "Server URL": Input(self._needed.base_url, placeholder="Leave empty for Anthropic", id="url"),
            "Model": Input(self._needed.model, id="model"),
        }
        for title, field in fields.items():
            field.border_title = title
            field.cursor_blink = False
        opening, leaving = ("To begin, give", "later, with /login") if self._is_first else ("Give", "cancel")
        frame = Frame(
            "Welcome to tui-agent" if self._is_first else "Connect to a model",
            Static(f"{opening} an Anthropic API key, a server's URL, or both.", id="welcome"),
            *fields.values(),
            Static("The key is saved in a file that only you can read.", classes="muted"),
            self._status,
        )
        frame.border_subtitle = key_hints(("enter", "test and save"), ("tab", "next"), ("esc", leaving))
        yield frame

    def on_input_submitted(self) -> None:
        if self._testing:
            return
        key, url, model = (field.value.strip() for field in self.query(Input))
        if not key and not url:
            self.failed("Give a key or a server's URL.")
        elif not model:
            self.failed("Name a model.")
        else:
            self._testing = True
            self._status.update(Content.styled("Testing the connection…", "$text-accent"))
            self._send(Connect(key, url, model))

    def failed(self, error: str) -> None:
        self._testing = False
        self._status.update(Content.styled(f"✗ {_BY_COMMAND.sub('', printable(error))}", "$text-error"))
        if re.search(r"\bkey\b", error):
            key = self.query_one("#key", Input)
            self.set_focus(key)
            key.select_all()  # so that the next paste replaces it
