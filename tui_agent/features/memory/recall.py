"""The memories as the prompt shows them."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tui_agent.features.memory.notes import KINDS, Note

MAX_CHARS = 24_000
CHARS_PER_WINDOW_TOKEN = 0.2
_INTRO = "Memories from earlier conversations. They may be out of date; what the user says now comes first."


def recalled(notes: Sequence[Note], window: int, show: Callable[[Path], str]) -> str:
    """First as many descriptions as fit, then as many whole texts. What is known of the user comes first."""
    if not notes:
        return ""
    folders = " and ".join(dict.fromkeys(show(note.path.parent) for note in notes))
    where = f"Not all is shown. Use grep or read_file in {folders} for the rest."
    room = min(MAX_CHARS, int(window * CHARS_PER_WINDOW_TOKEN)) - len(_INTRO) - len(where) - 1
    entries: dict[Note, str] = {}
    for note in sorted(notes, key=lambda note: KINDS.index(note.kind)):
        if len(entry := f"\n{_heading(note)} [in {note.path.name}]") > room:
            break
        entries[note] = entry
        room -= len(entry)
    whole = 0
    for note, brief in entries.items():
        content = "" if note.content == note.description else "\n  " + note.content.replace("\n", "\n  ")
        if (growth := len(entry := f"\n{_heading(note)}{content}") - len(brief)) <= room:
            entries[note] = entry
            room -= growth
            whole += 1
    return _INTRO + "".join(entries.values()) + ("" if whole == len(notes) else f"\n{where}")


def _heading(note: Note) -> str:
    return f"- {note.name} ({note.kind}): {note.description}"
