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
from tui_agent.ui.dialogs.presets import PresetRow, preset_for
from tui_agent.ui.launch import DEMO_CHOSEN
from tui_agent.ui.text import printable

# Errors are worded for the chat, where a command leads to the fields that are already open here.
_BY_COMMAND = re.compile(r" with /(?:login|model)\b[^.]*")


class ConnectScreen(Dialog):
    AUTO_FOCUS = "#key"
    DEFAULT_CSS = """
    ConnectScreen {
        Frame { max-width: 78; padding: 1 1 0 1; }
        #welcome { margin-bottom: 1; }
        Input, PresetRow {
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
        Binding("ctrl+t", "demo", show=False),
    ]

    def __init__(self, needed: ConnectNeeded, send: Callable[[Op], None], *, is_first: bool) -> None:
        super().__init__()
        self._is_first = is_first
        self._needed = needed
        self._send = send
        self._testing = False
        self._status = Static(id="status")
        self._presets = PresetRow(preset_for(needed.provider, needed.base_url))

    def compose(self) -> ComposeResult:
        fields = {
            "API key": Input(password=True, id="key"),
            "Server URL": Input(self._needed.base_url, id="url"),
            "Model": Input(self._needed.model, placeholder="Its id on this server", id="model"),
        }
        for title, field in fields.items():
            field.border_title = title
            field.cursor_blink = False
        opening, leaving = ("To begin, choose", "later, with /login") if self._is_first else ("Choose", "cancel")
        offer = Content.assemble("No key yet? ", ("Ctrl+T", "bold $text-accent"), " shows a two-minute demo.")
        frame = Frame(
            "Welcome to tui-agent" if self._is_first else "Connect to a model",
            Static(f"{opening} a server with ↑, and give its key, its URL or both.", id="welcome"),
            self._presets,
            *fields.values(),
            Static("The key is saved in a file that only you can read.", classes="muted"),
            *[Static(offer)] * self._is_first,
            self._status,
        )
        self._explain(fields["API key"], fields["Server URL"])
        frame.border_subtitle = key_hints(("enter", "test and save"), ("tab", "next"), ("esc", leaving))
        yield frame

    def action_demo(self) -> None:
        if self._is_first:
            self.app.exit(return_code=DEMO_CHOSEN)

    def on_preset_row_changed(self) -> None:
        key, url, model = self.query(Input)
        url.value, model.value = self._presets.chosen.url, self._presets.chosen.model
        self._explain(key, url)
        self._status.update("")

    def _explain(self, key: Input, url: Input) -> None:
        preset = self._presets.chosen
        key.placeholder = "Paste your key" if preset.needs_key else "Only if the server needs one"
        is_vendor = preset.needs_key and not preset.url
        url.placeholder = f"Leave empty for {preset.name}" if is_vendor else "Any server with Chat Completions"

    def on_input_submitted(self) -> None:
        if self._testing:
            return
        key, url, model = (field.value.strip() for field in self.query(Input))
        preset = self._presets.chosen
        # With no URL the key would go to the provider's own server.
        if not url and (preset.url or not preset.needs_key):
            self.failed("Give the server's URL.")
        elif not key and not url:
            self.failed("Give a key or a server's URL.")
        elif not model:
            self.failed("Name a model.")
        else:
            self._testing = True
            self._status.update(Content.styled("Testing the connection…", "$text-accent"))
            self._send(Connect(key, url, model, preset.provider))

    def failed(self, error: str) -> None:
        self._testing = False
        self._status.update(Content.styled(f"✗ {_BY_COMMAND.sub('', printable(error))}", "$text-error"))
        if re.search(r"\bkey\b", error):
            key = self.query_one("#key", Input)
            self.set_focus(key)
            key.select_all()  # so that the next paste replaces it
