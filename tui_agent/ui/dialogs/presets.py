"""The common servers, as a row to choose from on the first-run screen."""

from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widget import Widget


@dataclass(frozen=True, slots=True)
class Preset:
    name: str
    provider: str
    url: str = ""
    """Empty for the provider's own server."""
    model: str = ""
    needs_key: bool = False


PRESETS = (
    Preset("Anthropic", "anthropic", model="claude-opus-5-6", needs_key=True),
    Preset("OpenAI", "openai-responses", model="gpt-6.2-sol", needs_key=True),
    Preset("DeepSeek", "openai", "https://api.deepseek.com", "deepseek-flash", needs_key=True),
    Preset("OpenRouter", "openai", "https://openrouter.ai/api/v1", needs_key=True),
    Preset("Ollama", "openai", "http://localhost:11434"),
    Preset("llama.cpp", "openai", "http://localhost:8080", "local"),
    Preset("vLLM", "openai", "http://localhost:8000"),
    Preset("Other", "openai"),
)


def preset_for(provider: str, url: str) -> Preset:
    if provider == "anthropic":
        return PRESETS[0]
    if provider == "openai-responses" or not url:
        return PRESETS[1]
    return next((each for each in PRESETS if each.url and url.startswith(each.url)), PRESETS[-1])


class PresetRow(Widget, can_focus=True):
    DEFAULT_CSS = "PresetRow { height: auto; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "move(-1)", show=False),
        Binding("right", "move(1)", show=False),
        Binding("enter", "app.focus_next", show=False),
    ]

    class Changed(Message): ...

    def __init__(self, chosen: Preset) -> None:
        super().__init__()
        self.chosen = chosen
        self.border_title = "Server (←/→)"

    def on_mount(self) -> None:
        self.auto_links = False

    def render(self) -> Content:
        return Content(" ").join(
            Content.styled(f"[{each.name}]", "bold $text-accent")
            if each is self.chosen
            else Content.styled(each.name, f"@click=choose({index})")
            for index, each in enumerate(PRESETS)
        )

    def action_move(self, step: int) -> None:
        self.action_choose((PRESETS.index(self.chosen) + step) % len(PRESETS))

    def action_choose(self, index: int) -> None:
        self.chosen = PRESETS[index]
        self.refresh(layout=True)
        self.post_message(self.Changed())
