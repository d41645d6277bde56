"""What reaches outside the screen's layout: toasts, the bell, the clipboard and the user's editor."""

import os
import shlex
import signal
import subprocess
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from textual.app import App
from textual.notifications import SeverityLevel

from tui_agent.protocol import events
from tui_agent.protocol.display import Level
from tui_agent.ui.text import printable

LONG_TURN_SECONDS = 20
MAX_TOAST_CHARS = 600
_SEVERITIES: dict[Level, SeverityLevel] = {"info": "information", "warning": "warning", "error": "error"}


class Desktop:
    def __init__(self, app: App[None]) -> None:
        self._app = app

    def handle(self, event: events.Event) -> None:
        match event:
            case events.Toast():
                self.toast(event.text, event.level)
            case events.CopyRequested():
                self.copy(event.text)
            case events.EditRequested():
                self._edit_file(event.path)
            case events.DecisionAsked():
                self._app.bell()
            case events.TurnEnded() if event.seconds > LONG_TURN_SECONDS and event.outcome != "interrupted":
                self._app.bell()

    def toast(self, text: str, level: Level = "info") -> None:
        shown = printable(text[:MAX_TOAST_CHARS]) + ("…" if len(text) > MAX_TOAST_CHARS else "")
        self._app.notify(shown, severity=_SEVERITIES[level], timeout=3 if level == "info" else 8, markup=False)

    def copy(self, text: str) -> None:
        """OSC 52 works over SSH, and the system clipboard in terminals that ignore it."""
        self._app.copy_to_clipboard(text)
        self._app.run_worker(partial(_copy_to_system, text), "copy", thread=True, exit_on_error=False)

    def edit_text(self, text: str) -> str | None:
        """The text as the user's editor left it, or None if the editor failed."""
        try:
            with tempfile.TemporaryDirectory(prefix="tui-agent-") as folder:
                path = Path(folder, "prompt.md")
                path.write_text(text, encoding="utf-8")
                if self._edit_file(str(path)):
                    return path.read_text(encoding="utf-8-sig", errors="replace").rstrip("\n")
        except OSError as error:
            self.toast(f"Could not pass the draft to the editor: {error.strerror}.", "error")
        return None

    def _edit_file(self, path: str) -> bool:
        command = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
        if not command:
            self.toast("No editor is set. Set $VISUAL or $EDITOR, then start again.", "error")
            return False
        # This blocks the screen's loop on purpose: nothing may draw while the editor has the terminal.
        with self._app.suspend():
            failure = _run_editor(command, path)
        if failure:
            self.toast(failure, "error")
        return not failure


def _run_editor(command: str, path: str) -> str | None:
    """Returns what went wrong. It must not raise, or Textual would not take the terminal back."""
    interrupt = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for the editor
    try:
        code = subprocess.call([*shlex.split(command), path])
    except (OSError, ValueError) as error:
        return f"Could not start the editor `{command}`: {error}"
    finally:
        signal.signal(signal.SIGINT, interrupt)
    return f"The editor `{command}` ended with code {code}." if code else None


def _copy_to_system(text: str) -> None:
    import pyperclip

    with suppress(pyperclip.PyperclipException):  # there is none, as over SSH
        pyperclip.copy(text)
