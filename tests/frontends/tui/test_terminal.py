"""The driver and the launch, which Textual's pilot bypasses."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pexpect
import pyte
import pytest
from textual.events import Paste

from tests.support.program import hang_up
from tests.support.waiting import PATIENCE_SECONDS, wait_for
from tests.support.warm_start import WARM_START
from tui_agent.frontends.tui.terminal import InputDecoder
from tui_agent.protocol.events import Stopped
from tui_agent.protocol.ops import Leave, Quit, Submit

PROGRAM = """
import pathlib, sys
from tests.support.fake_engine import FakeEngine
from tui_agent.protocol.events import Opened, Toast
from tui_agent.frontends.tui.launch import run_app
engine = FakeEngine(Opened("lead", "c1"), Toast("engine is up"))
stopped = run_app(engine, None)
pathlib.Path(sys.argv[1]).write_text(repr([*engine.ops, stopped]), encoding="utf-8")
"""
CLEAN_END = f"{Leave()}, {Stopped('c1')}]"
CJK = "森の中で狐が走る"
KITTY_CJK = f"\x1b[0;;{':'.join(str(ord(character)) for character in CJK)}u"
ANSWERS = (
    "\x1b]11;rgb:1616/1818/1d1d\x07",
    "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    "\x1b[?62;4;22c",
    "\x1b[>41;390;0c",
    "\x1bP>|kitty(0.39)\x1b\\",
    "\x1b[?1u",
    "\x1b[?997;1n",
)


class Terminal:
    def __init__(self, folder, **environment):
        self._record = folder / "record"
        self.screen = pyte.Screen(80, 24)
        self._stream = pyte.Stream(self.screen)
        self.output = ""
        self.process = WARM_START.spawn(
            *("-c", PROGRAM, str(self._record)),
            cwd=Path(__file__).parents[3],
            env={"TERM": "xterm-256color", "HOME": str(folder), "LANG": "C.UTF-8", **environment},
            encoding="utf-8",
            timeout=PATIENCE_SECONDS,
        )
        self.process.delaybeforesend = None

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def sees(self, text):
        wait_for(lambda: text in self.text, f"{text!r} on the screen", lambda: self.text, pause=self._read)

    def _read(self):
        with suppress(pexpect.TIMEOUT):
            data = self.process.read_nonblocking(65536, timeout=1)
            self.output += data
            self._stream.feed(data)

    def record(self):
        wait_for(lambda: not self.process.isalive(), "the app to end", lambda: self.text)
        return self._record.read_text(encoding="utf-8")

    def quit(self):
        self.process.send("\x03\x03")
        self.process.expect(pexpect.EOF)
        return self.record()


@pytest.fixture
def launch(tmp_path):
    terminals = []

    def start(typed_ahead="", **environment):
        terminals.append(terminal := Terminal(tmp_path, **environment))
        terminal.process.send(typed_ahead)
        terminal.sees("engine is up")
        return terminal

    yield start
    for terminal in terminals:
        hang_up(terminal.process)


@pytest.mark.parametrize("size", [1, 3, 4096])
def test_input_is_the_same_however_it_is_cut(size):
    data = f"{KITTY_CJK}\x1b[200~a\x1b[31m\r森\x1b\x1b[201~\x1b[13;2u\x1b\r\x1b[A".encode() + b"\xff\x1b"
    decoder = InputDecoder()
    found = [event for start in range(0, len(data), size) for event in decoder.feed(data[start : start + size])]
    found += decoder.pause()
    names = [event.text if isinstance(event, Paste) else event.key for event in found]
    assert names == [*CJK, "a\x1b[31m\r森\x1b", "shift+enter", "alt+enter", "up", "replacement_character", "escape"]


@pytest.mark.parametrize("size", [1, 4096])
@pytest.mark.parametrize(
    ("sent", "keys"),
    [
        *((answer, []) for answer in ANSWERS),
        *((key, ["ctrl+c"]) for key in ("\x1b[1089;5u", "\x1b[1089::99;5u", "\x1b[968;69u", "\x1b[27;5;1089~")),
        ("\x1b[3649::99;5:1u\x1b[3649::99;5:3u", ["ctrl+c"]),
        ("\x1b[9999999;5u", []),
    ],
)
def test_the_terminals_answers_are_no_typing_and_ctrl_works_on_any_layout(sent, keys, size):
    data, decoder = f"a{sent}b".encode(), InputDecoder()
    found = [event for start in range(0, len(data), size) for event in decoder.feed(data[start : start + size])]
    assert [event.key for event in found] == ["a", *keys, "b"]


def test_late_answers_are_dropped_and_a_russian_ctrl_c_quits_in_a_real_terminal(launch):
    terminal = launch()
    terminal.process.send(f"one{''.join(ANSWERS)} two")
    terminal.sees("> one two ")
    terminal.process.send("\x1b[1089;5u\x1b[1089::99;5u")
    terminal.process.expect(pexpect.EOF)
    assert terminal.record() == f"[{CLEAN_END}"


def test_input_method_text_shift_enter_and_a_coloured_paste_arrive_whole_without_colour(launch):
    terminal = launch(NO_COLOR="1")
    terminal.process.send(f"{KITTY_CJK}\x1b[13;2u{CJK}\n\x1b[200~\x1b[31mred\rtext\x1b[201~\r")
    sent = f"{CJK}\n{CJK}\nred\ntext"
    assert terminal.quit() == f"[{Submit('lead', sent, typed=True)!r}, {CLEAN_END}"
    assert "\x1b[>1u" in terminal.output
    colours = {colour for row in terminal.screen.buffer.values() for cell in row.values() for colour in cell[1:3]}
    assert all(colour[:2] == colour[2:4] == colour[4:] for colour in colours - {"default"})


def test_the_editor_edits_the_draft_and_its_failure_loses_nothing(launch, tmp_path):
    editor = tmp_path / "my editor"
    editor.write_text('#!/bin/sh\ncase "$(cat "$1")" in *edited*) exit 3;; esac\nprintf " edited\\r\\n" >> "$1"\n')
    editor.chmod(0o755)
    # By name, since the toast quotes it: with the folder in it, the toast would wrap differently from run to run.
    terminal = launch(VISUAL=f"'{editor.name}'", PATH=f"{tmp_path}:/usr/bin:/bin")
    terminal.process.send("draft\x07")
    terminal.sees("draft edited")
    terminal.process.send("\x07")
    terminal.sees("code 3")
    terminal.process.send("\r")
    assert "text='draft edited'" in terminal.quit()


def test_a_missing_editor_is_a_toast_and_sigterm_stops_the_engine(launch):
    terminal = launch(EDITOR="/no/such/editor")
    terminal.process.send("\x07")
    terminal.sees("Could not start the editor")
    terminal.process.kill(signal.SIGTERM)
    terminal.process.expect(pexpect.EOF)
    assert "\x1b[?1049l" in terminal.process.before
    assert terminal.record() == repr([Quit(), Stopped("c1")])


def test_typing_before_the_first_frame_is_kept(launch):
    terminal = launch(typed_ahead="fix the build")
    terminal.sees("> fix the build")
    assert terminal.quit() == f"[{CLEAN_END}"


def test_a_closed_terminal_stops_the_engine(launch):
    terminal = launch()
    terminal.process.ptyproc.fileobj.close()
    assert terminal.record() == f"[{CLEAN_END}"


def test_no_heavy_library_is_imported_before_the_first_frame(tmp_path):
    program = """
import os, pathlib, sys
from tui_agent import cli
from tui_agent.engine.handle import LocalEngine
def record(*_):
    pathlib.Path("modules").write_text(" ".join(sys.modules))
    os._exit(0)
LocalEngine.run = record
cli.main()
"""
    environment = {"TERM": "xterm-256color", "HOME": str(tmp_path), "LANG": "C.UTF-8", "PATH": os.defpath}
    with pexpect.spawn(sys.executable, ["-c", program], cwd=tmp_path, env=environment) as process:
        process.expect(pexpect.EOF)
    modules = set((tmp_path / "modules").read_text().split())
    assert "tui_agent.frontends.tui.screen" in modules
    assert not modules & {"anthropic", "httpx2", "pydantic", "git", "yaml", "tui_agent.engine.engine"}
