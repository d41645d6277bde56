"""Parts reasoning from the answer, for servers that leave `<think>` tags in the text."""

from typing import Literal

_OPEN, _CLOSE = "<think>", "</think>"

Kind = Literal["text", "thinking"]


class ThinkTags:
    """Only a tag that opens the reply counts: anywhere else it is the model's own text."""

    def __init__(self) -> None:
        self._place: Literal["start", "inside", "after", "text"] = "start"
        self._held = ""

    def feed(self, piece: str) -> list[tuple[Kind, str]]:
        text, self._held, thought = self._held + piece, "", ""
        if self._place == "start":
            if text.lstrip().startswith(_OPEN):
                self._place, text = "inside", text.lstrip().removeprefix(_OPEN)
            elif _OPEN.startswith(text.lstrip()):
                self._held = text.lstrip()
                return []
            else:
                self._place = "text"
        if self._place == "inside":
            thought, closed, text = text.partition(_CLOSE)
            if closed:
                self._place = "after"
            elif (cut := thought.rfind("<")) >= 0 and _CLOSE.startswith(thought[cut:]):
                thought, self._held = thought[:cut], thought[cut:]
        if self._place == "after" and (text := text.lstrip()):
            self._place = "text"
        return [("thinking", thought), ("text", text)]

    def flush(self) -> list[tuple[Kind, str]]:
        """What was held back because it might have begun a tag."""
        held, self._held = self._held, ""
        return [("thinking" if self._place == "inside" else "text", held)]
