"""Keeps long tool output out of the window, and within the model's reach."""

from pathlib import Path

from tui_agent.agent.tool import MAX_OUTPUT_CHARS

PREVIEW_CHARS = 2_000


def bounded(text: str, file: Path, limit: int = MAX_OUTPUT_CHARS) -> str:
    """The text itself or, past the limit, its head and tail and where the whole of it is."""
    if len(text) <= limit:
        return text
    half = PREVIEW_CHARS // 2
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode(errors="replace"))
        where = f"The whole output is in {file}; use read_file or grep on it."
    except OSError as error:
        where = f"It could not be saved: {error.strerror}."
    return f"{text[:half]}\n[{len(text) - PREVIEW_CHARS:,} characters left out. {where}]\n{text[-half:]}"
