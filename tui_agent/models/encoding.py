"""A request's body as bytes. Most of it went out in the round before, and is not encoded again."""

import json
from functools import cached_property
from typing import Any

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


class Settled(dict[str, Any]):
    """A message or a tool that later requests hold too, so nothing may change it."""

    @cached_property
    def json(self) -> bytes:
        return _json(self)


def encoded(body: dict[str, Any]) -> bytes:
    pieces: list[bytes] = []
    for key, value in body.items():
        pieces += (b",", _json(key), b":", *_pieces_of(value))
    return b"".join([b"{", *pieces[1:], b"}"])


def _pieces_of(value: object) -> tuple[bytes, ...]:
    """They are joined only at the end, as each join copies the whole history."""
    if not (value and isinstance(value, list) and isinstance(value[0], Settled)):
        return (_json(value),)
    return b"[", b",".join([each.json if isinstance(each, Settled) else _json(each) for each in value]), b"]"


def _json(value: object) -> bytes:
    # "replace" cleans out lone surrogates, which the APIs refuse.
    return _ENCODER.encode(value).encode(errors="replace")
