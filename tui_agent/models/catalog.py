"""What is known about each model: its limits, its price and how it thinks."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from tui_agent.config.profiles import Prices
from tui_agent.protocol.messages import Usage

DEFAULT_MODEL = "claude-opus-5-6"
DEFAULT_OPENAI_MODEL = "gpt-6.2-sol"
OPENAI_MODELS = ("gpt-6.3-astra", DEFAULT_OPENAI_MODEL, "gpt-6.1-terra", "gpt-6-luna")

_CACHE_WRITE_FACTOR = 1.25


@dataclass(frozen=True, slots=True)
class ModelInfo:
    window: int
    max_output: int
    prices: Prices | None
    thinking: Literal["adaptive", "budget", "none"]
    """`adaptive` takes an effort, `budget` a number of tokens; with `none`, thinking is left to the server."""
    takes_images: bool = True

    def cost(self, usage: Usage) -> float | None:
        """Dollars, or None when the price is unknown."""
        if (prices := self.prices) is None:
            return None
        fresh = (usage.input + usage.cache_write * _CACHE_WRITE_FACTOR) * prices.input
        return (fresh + usage.cache_read * prices.cache_read + usage.output * prices.output) / 1_000_000


UNKNOWN_MODEL = ModelInfo(128_000, 8_192, None, "none", takes_images=False)


KNOWN_MODELS: dict[str, ModelInfo] = {
    "claude-opus-5-6": ModelInfo(1_000_000, 128_000, Prices(4, 20, 0.20), "adaptive"),
    "claude-sonnet-5-6": ModelInfo(1_000_000, 128_000, Prices(2, 10, 0.10), "adaptive"),
    "claude-fable-5-2": ModelInfo(1_000_000, 128_000, Prices(8, 40, 0.20), "adaptive"),
    "claude-haiku-5-5": ModelInfo(1_000_000, 128_000, Prices(0.10, 0.50, 0.01), "adaptive"),
    "claude-opus-5-5": ModelInfo(1_000_000, 128_000, Prices(4, 20, 0.20), "adaptive"),
    "claude-sonnet-5-5": ModelInfo(1_000_000, 128_000, Prices(2, 10, 0.10), "adaptive"),
    "claude-haiku-4-5": ModelInfo(200_000, 64_000, Prices(1, 5, 0.10), "budget"),
}

_CLAUDE_VERSION = re.compile(r"claude-[a-z]+-(\d{1,2})(?:-(\d{1,2}))?")
_GPT_VERSION = re.compile(r"gpt-(\d{1,2})(?:\.(\d{1,2}))?(?!\d)")
_SEES = re.compile(r"claude|gpt-(4o|4\.|[5-9])|gemini|gemma-?[3-9]|llava|pixtral|vision|vl\b", re.I)


@lru_cache(maxsize=64)
def describe(model_id: str) -> ModelInfo:
    """Any id is accepted. One that is not in the table gets modest limits and no price."""
    undated = re.sub(r"[-@](\d{8}|latest)$", "", model_id)
    if known := KNOWN_MODELS.get(undated):
        return known
    if claude := _CLAUDE_VERSION.fullmatch(undated):
        version = (int(claude[1]), int(claude[2] or 0))
        return ModelInfo(200_000, 32_000, None, "adaptive" if version >= (4, 6) else "budget")
    if _gpt_version(model_id) >= (5, 0):
        return ModelInfo(272_000, 128_000, None, "adaptive")
    return replace(UNKNOWN_MODEL, takes_images=bool(_SEES.search(model_id)))


def reasons_only_on_responses(model_id: str) -> bool:
    """Chat Completions gives such a model tools or reasoning, but not both."""
    return _gpt_version(model_id) >= (5, 6)


def _gpt_version(model_id: str) -> tuple[int, int]:
    gpt = _GPT_VERSION.match(model_id)
    return (int(gpt[1]), int(gpt[2] or 0)) if gpt else (0, 0)
