"""The fields that a request can do without, for servers that refuse them."""

import operator
import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class OptionalField:
    blamed_by: str
    """A pattern for the server's refusal."""
    paths: tuple[str, ...]
    """Dotted, with `*` for each item of a list."""
    loss: str = ""
    """What the user is told, if they could notice."""

    def remove(self, body: dict[str, Any]) -> bool:
        """Whether it was there. Only `body` itself changes, as other requests share what it holds."""
        rest = body
        for path in self.paths:
            rest = _without(rest, path.split("."))
        if rest is body:
            return False
        body.clear()
        body.update(rest)
        return True


_NO_SUMMARY = "The server refuses to summarize this model's reasoning, so it is not shown."
_FIELDS = (
    OptionalField("eager_input_streaming", ("tools.*.eager_input_streaming",)),
    OptionalField("stream_options|include_usage", ("stream_options",)),
    OptionalField(
        "cache_control",
        ("system.*.cache_control", "messages.*.content.*.cache_control"),
        "The server refuses cache marks, so each round may cost the full price.",
    ),
    OptionalField(r"reasoning[. ]summar", ("reasoning.summary",), _NO_SUMMARY),
    OptionalField(r"\bdisplay\b", ("thinking.display",), _NO_SUMMARY),
    OptionalField(
        "effort|output_config|not support thinking",
        ("output_config", "reasoning_effort", "reasoning.effort"),
        "The server refuses the effort for this model, so it uses its own default.",
    ),
    OptionalField(r"['\"`]include['\"`\[]", ("include",)),
    OptionalField("extra_content", ("messages.*.tool_calls.*.extra_content",)),
    OptionalField("reasoning_content", ("messages.*.reasoning_content",)),
    OptionalField("reasoning_details", ("messages.*.reasoning_details",)),
    OptionalField(r"\breasoning\b", ("messages.*.reasoning",)),
)


def remove_blamed(body: dict[str, Any], refusal: str) -> OptionalField | None:
    """Takes the first field out that the refusal names and the body has."""
    return next((each for each in _FIELDS if re.search(each.blamed_by, refusal, re.I) and each.remove(body)), None)


def _without(holder: Any, path: list[str]) -> Any:
    """A copy, or `holder` itself if it has nothing at `path`."""
    key, *rest = path
    if key == "*" and isinstance(holder, list):
        items = [_without(item, rest) for item in holder]
        return holder if all(map(operator.is_, items, holder)) else items
    if not isinstance(holder, dict) or key not in holder:
        return holder
    if not rest:
        return {name: value for name, value in holder.items() if name != key}
    inner = _without(holder[key], rest)
    return holder if inner is holder[key] else {**holder, key: inner}
