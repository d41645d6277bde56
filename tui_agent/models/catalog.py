"""What is known about each model: its limits, its price and how it thinks."""

import re
from dataclasses import dataclass
from typing import Literal

from tui_agent.config.settings_file import EFFORTS as EFFORTS
from tui_agent.protocol.messages import Usage

DEFAULT_MODEL = "claude-opus-5-6"

_CACHE_WRITE_FACTOR = 1.25


@dataclass(frozen=True, slots=True)
class Prices:
    """Dollars per million tokens."""

    input: float
    output: float
    cache_read: float


@dataclass(frozen=True, slots=True)
class ModelInfo:
    window: int
    max_output: int
    prices: Prices | None
    thinking: Literal["adaptive", "budget", "none"]
    """`adaptive` takes an effort, `budget` a number of tokens; with `none`, thinking is left to the server."""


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


def describe(model_id: str) -> ModelInfo:
    """Any id is accepted. One that is not in the table gets modest limits and no price."""
    undated = re.sub(r"[-@](\d{8}|latest)$", "", model_id)
    if known := KNOWN_MODELS.get(undated):
        return known
    if claude := _CLAUDE_VERSION.fullmatch(undated):
        version = (int(claude[1]), int(claude[2] or 0))
        return ModelInfo(200_000, 32_000, None, "adaptive" if version >= (4, 6) else "budget")
    return ModelInfo(128_000, 8_192, None, "none")


def cost(model_id: str, usage: Usage) -> float | None:
    """Dollars, or None when the model's price is unknown."""
    prices = describe(model_id).prices
    if prices is None:
        return None
    fresh = (usage.input + usage.cache_write * _CACHE_WRITE_FACTOR) * prices.input
    return (fresh + usage.cache_read * prices.cache_read + usage.output * prices.output) / 1_000_000
