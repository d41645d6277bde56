"""Reads a folder of memories. The files are the truth: people edit them, so the index is never relied on."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from tui_agent.config.front_matter import read_document
from tui_agent.protocol.errors import UserError

Kind = Literal["user", "feedback", "project", "reference"]
KINDS: tuple[str, ...] = get_args(Kind)
INDEX = "MEMORY.md"
INDEX_TITLE = "# Memory"
INDEX_ENTRY = re.compile(r"\s*[-*] \[[^\n]{0,300}?\]\(([^()/\n]+\.md)\)")
MAX_NOTES = 1_000
MAX_NAME_CHARS = 100
MAX_DESCRIPTION_CHARS = 200


@dataclass(frozen=True, slots=True)
class Note:
    path: Path
    name: str
    description: str
    kind: str
    content: str


@dataclass(slots=True)
class Shelf:
    notes: list[Note] = field(default_factory=list)
    """Newest first."""
    problems: dict[Path, str] = field(default_factory=dict)


def read_shelf(folder: Path, may_read: Callable[[Path], bool] = lambda path: True) -> Shelf:
    shelf = Shelf()
    try:
        entries = [each for each in os.scandir(folder) if each.name.lower().endswith(".md") and each.name[0] != "."]
        entries.sort(key=lambda entry: (-entry.stat(follow_symlinks=False).st_mtime_ns, entry.name))
    except (FileNotFoundError, NotADirectoryError):
        return shelf
    except OSError as error:
        return Shelf(problems={folder: f"Cannot read {folder}: {error.strerror}."})
    if len(entries) > MAX_NOTES:
        shelf.problems[folder] = f"{folder} holds more than {MAX_NOTES:,} files; only the newest are read."
    for path in (Path(entry.path) for entry in entries[:MAX_NOTES]):
        try:
            if not may_read(path):
                raise UserError(f"{path} leads to a file that cannot be read without asking.")
            if (note := _read_note(path)).content or note.description:
                shelf.notes.append(note)
        except UserError as error:
            shelf.problems[path] = str(error)
    return shelf


def one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def _read_note(path: Path) -> Note:
    document = read_document(path)
    content = document.body
    if path.name.lower() == INDEX.lower():
        # What someone wrote into the index by hand is a memory too.
        lines = (line for line in content.split("\n") if line.strip() != INDEX_TITLE and not INDEX_ENTRY.match(line))
        content = "\n".join(lines).strip()
    kind = document.text("type").lower()
    return Note(
        path,
        one_line(document.text("name", path.stem)[:MAX_NAME_CHARS]),
        one_line(document.text("description", content.partition("\n")[0].lstrip("# "))[:MAX_DESCRIPTION_CHARS]),
        kind if kind in KINDS else "project",
        content,
    )
