"""Frozen dataclasses to and from the JSON in the store."""

import json
from dataclasses import fields
from functools import cache
from typing import Any

from pydantic import TypeAdapter


def dump(value: object) -> str:
    # ASCII escapes keep even a lone surrogate, which SQLite would refuse.
    return json.dumps(value, default=_fields, separators=(",", ":"))


def load(shape: Any, text: str) -> Any:
    return _adapter(shape).validate_python(json.loads(text))


def _fields(value: Any) -> dict[str, object]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
