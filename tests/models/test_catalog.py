import pytest

from tui_agent.models.catalog import DEFAULT_MODEL, KNOWN_MODELS, describe
from tui_agent.protocol.messages import Usage


def test_a_dated_id_is_the_same_model():
    assert describe("claude-haiku-4-5-20251001") is KNOWN_MODELS["claude-haiku-4-5"]


@pytest.mark.parametrize(
    ("model", "thinking"),
    [("claude-opus-5-60", "adaptive"), ("claude-opus-4-20250514", "budget"), ("qwen3:8b", "none"), ("", "none")],
)
def test_another_id_has_a_modest_window_and_no_price(model, thinking):
    assert describe(model).thinking == thinking
    assert describe(model).window <= 200_000
    assert describe(model).cost(Usage()) is None


def test_each_kind_of_token_has_its_own_price():
    usage = Usage(input=1_000_000, output=100_000, cache_read=500_000, cache_write=200_000)
    assert describe(DEFAULT_MODEL).cost(usage) == pytest.approx(4 + 2 + 0.1 + 1)
