"""The `models` setting: names for a model on a server."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from tui_agent.config.address import checked_header, checked_url
from tui_agent.config.placeholders import filled, names_in
from tui_agent.config.schema import SECONDS
from tui_agent.config.settings_file import SettingsFile
from tui_agent.protocol.errors import UserError

Wire = Literal["anthropic", "openai", "openai-responses", "bedrock", "vertex", "foundry"]
WIRES: tuple[Wire, ...] = get_args(Wire)


@dataclass(frozen=True, slots=True)
class Prices:
    """Dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float | None = None
    """None is a quarter more than `input`."""
    tiers: tuple[tuple[int, "Prices"], ...] = ()
    """In rising order: what a whole call costs once its prompt is past so many tokens."""


@dataclass(frozen=True, slots=True)
class ModelProfile:
    """None leaves a value to the usual connection, or to what is known of the model."""

    name: str
    model: str
    provider: Wire | None = None
    url: str | None = None
    key_variable: str | None = None
    window: int | None = None
    max_output: int | None = None
    prices: Prices | None = None
    takes_images: bool | None = None
    is_project: bool = False
    headers: tuple[tuple[str, str], ...] = ()
    """With each `${VAR}` still in place."""
    silence_seconds: float | None = None

    @property
    def header_variables(self) -> list[str]:
        return [name for _, value in self.headers for name in names_in(value)]

    @property
    def variables(self) -> list[str]:
        """All whose values it sends."""
        return [*filter(None, [self.key_variable]), *self.header_variables]

    def filled_headers(self, values: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
        headers = ((name, filled(value, values.__getitem__)) for name, value in self.headers)
        return tuple(checked_header(name, value, "Its headers") for name, value in headers)

    @property
    def claim(self) -> str:
        """What the user is asked to trust."""
        key = f" with ${', $'.join(self.variables)}" if self.variables else ""
        return f"{self.name} ({self.url or self.provider or self.model}{key})"


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and value.isprintable() and len(value.split()) == 1


def _is_variable(value: Any) -> bool:
    # Capitals only, which also catches a key that was pasted in place of its variable's name.
    return isinstance(value, str) and bool(re.fullmatch("[A-Z_][A-Z0-9_]*", value))


def _is_price(value: Any) -> bool:
    if not isinstance(value, dict) or value.keys() - {"cacheRead"} != {"input", "output"}:
        return False
    return all(type(each) in (int, float) and 0 <= each < math.inf for each in value.values())


_TOKENS = (lambda value: type(value) is int and value > 0, "a whole number of tokens, above zero")
_FIELDS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "provider": (lambda value: isinstance(value, str) and value.lower() in WIRES, f"one of {', '.join(WIRES)}"),
    "url": (lambda value: isinstance(value, str), "a string"),
    "keyVariable": (_is_variable, "the name of an environment variable, in capitals, and not the key itself"),
    "model": (_is_word, "a model's id"),
    "contextWindow": _TOKENS,
    "maxOutput": _TOKENS,
    "price": (_is_price, 'dollars per million tokens, as in {"input": 0.3, "output": 1.2, "cacheRead": 0.03}'),
    "images": (lambda value: isinstance(value, bool), "true or false"),
    "headers": (
        lambda value: isinstance(value, dict) and all(isinstance(each, str) for each in value.values()),
        'an object of strings, as in {"X-Team": "${TEAM}"}',
    ),
    "silenceSeconds": (SECONDS.holds, SECONDS.wanted),
}


def read_profiles(file: SettingsFile) -> list[ModelProfile]:
    return [_profile(file, name, fields) for name, fields in (file.data.get("models") or {}).items()]


def _profile(file: SettingsFile, name: str, written: Any) -> ModelProfile:
    def where(key: str = "") -> str:
        return f'{file.path}: "models.{name}{key and "."}{key}"'

    if not _is_word(name):
        raise UserError(f"{where()} must have a name without spaces.")
    if not isinstance(written, dict):
        raise UserError(f"{where()} must be an object, in braces.")
    trimmed = {key: value.strip() if isinstance(value, str) else value for key, value in written.items()}
    fields: dict[str, Any] = {key: value for key, value in trimmed.items() if value not in (None, "")}
    for key, value in fields.items():
        if key not in _FIELDS:
            raise UserError(f"{where(key)} is unknown. A profile takes {', '.join(_FIELDS)}.")
        holds, wanted = _FIELDS[key]
        if not holds(value):
            raise UserError(f"{where(key)} must be {wanted}.")
    if "provider" not in fields and fields.keys() & {"url", "keyVariable"}:
        raise UserError(f"{where('provider')} is missing. It must be {_FIELDS['provider'][1]}.")
    price = fields.get("price")
    return ModelProfile(
        name.strip(),
        fields.get("model", name.strip()),
        fields.get("provider", "").lower() or None,
        checked_url(fields.get("url"), where("url")),
        fields.get("keyVariable"),
        fields.get("contextWindow"),
        fields.get("maxOutput"),
        Prices(price["input"], price["output"], price.get("cacheRead", price["input"])) if price else None,
        fields.get("images"),
        file.is_project,
        tuple(checked_header(key, value, where("headers")) for key, value in fields.get("headers", {}).items()),
        fields.get("silenceSeconds"),
    )
