"""One settings file, with the types of its keys checked."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from tui_agent.protocol.errors import UserError
from tui_agent.protocol.rules import Action

EFFORTS = ("low", "medium", "high", "xhigh", "max")
ACTIONS: tuple[Action, ...] = get_args(Action)
SHARED_KEYS = ("permissions", "hooks")
"""All that is read from Claude Code's files."""

_FEATURE_KEYS = ("sandbox", "team")
"""Their values are checked by the features that read them."""
_KEYS = (
    *SHARED_KEYS,
    "model",
    "models",
    "mcpServers",
    "subagentModel",
    "teammateModel",
    "effort",
    "contextWindow",
    "theme",
    "lanes",
    "disableAllHooks",
    *_FEATURE_KEYS,
)
_LISTS = (*ACTIONS, "additionalDirectories")
_LANE_TEXTS = ("dir", "prefix", "setup", "check")
_LANE_KEYS = (*_LANE_TEXTS, "copy", "checkTimeout", "autoLand")
_MAX_CHECK_SECONDS = 86_400


@dataclass(frozen=True, slots=True)
class SettingsFile:
    path: Path
    data: dict[str, Any]
    is_project: bool

    @property
    def permissions(self) -> dict[str, Any]:
        return self.data.get("permissions") or {}

    @property
    def lanes(self) -> dict[str, Any]:
        return self.data.get("lanes") or {}

    def listed(self, key: str) -> list[str]:
        """One of the lists under `permissions`, without blank entries."""
        return [text.strip() for text in self.permissions.get(key) or () if text.strip()]


def check_settings(path: Path, data: dict[str, Any], keys: Collection[str] = _KEYS) -> None:
    """Raise `UserError` for a wrong value under one of `keys`. Null counts as absent."""

    def expect(holds: bool, key: str, wanted: str) -> None:
        if not holds:
            raise UserError(f'{path}: "{key}" must be {wanted}.')

    def expect_spelling(found: Collection[str], known: Collection[str]) -> None:
        spellings = {key.lower(): key for key in known}
        for key in found:
            # A misspelt `permissions` or `deny` would drop its rules in silence.
            near = get_close_matches(key.strip().lower(), spellings, n=1, cutoff=0.85)
            right = spellings[near[0]] if near else key
            expect(key == right, key, f'spelled "{right}"')

    expect_spelling(data, keys)
    for key in keys:
        value = data.get(key)
        if value is None or key in _FEATURE_KEYS:
            continue
        if key in SHARED_KEYS or key in ("models", "mcpServers"):
            expect(isinstance(value, dict), key, "an object, in braces")
        elif key == "lanes":
            expect(isinstance(value, dict), key, "an object, in braces")
            expect_spelling(value, _LANE_KEYS)
            for name, setting in value.items():
                expect(not (wanted := _lane_setting_wants(name, setting)), f"lanes.{name}", wanted)
        elif key == "disableAllHooks":
            expect(isinstance(value, bool), key, "true or false")
        elif key == "effort":
            is_effort = isinstance(value, str) and value.strip().lower() in ("", *EFFORTS)
            expect(is_effort, key, f"one of {', '.join(EFFORTS)}")
        elif key == "contextWindow":
            expect(type(value) is int and value > 0, key, "a whole number of tokens, above zero")
        else:
            expect(isinstance(value, str), key, "a string")

    permissions = data.get("permissions") or {}
    expect_spelling(permissions, (*_LISTS, "defaultMode"))
    expect(isinstance(permissions.get("defaultMode"), str | None), "permissions.defaultMode", "a string")
    for key in _LISTS:
        value = permissions.get(key)
        are_strings = isinstance(value, list) and all(isinstance(item, str) and "\0" not in item for item in value)
        expect(value is None or are_strings, f"permissions.{key}", "a list of strings")


def _lane_setting_wants(key: str, value: object) -> str:
    """What the value must be, if it is not."""
    if key not in _LANE_KEYS:
        # A misspelt "check" would let work land unchecked.
        return f"one of the keys {', '.join(_LANE_KEYS)}"
    if value is None:
        return ""
    if key == "autoLand":
        return "" if isinstance(value, bool) else "true or false"
    if key == "checkTimeout":
        is_valid = isinstance(value, int | float) and value is not True and 0 < value <= _MAX_CHECK_SECONDS
        return "" if is_valid else f"a number of seconds, above zero and up to {_MAX_CHECK_SECONDS:,}"
    if key == "copy":
        return "" if isinstance(value, list) and all(map(_is_text, value)) else "a list of strings"
    return "" if _is_text(value) else "a string"


def _is_text(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value


def values_needing_trust(file: SettingsFile) -> list[str]:
    """The settings that run code, copy secrets, choose where files are written, skip a question or lift a limit."""
    values = {f"lanes.{key}": file.lanes.get(key) or None for key in ("setup", "check", "copy", "dir", "autoLand")}
    values |= {key: file.data.get(key) or None for key in ("team", "disableAllHooks")}
    # A sandbox that is on spares questions, and one that is off confines nothing. Only closing the network is free.
    if (sandbox := file.data.get("sandbox")) not in ({}, {"network": False}):
        values["sandbox"] = sandbox
    return [f"{key} to {json.dumps(value, ensure_ascii=False)}" for key, value in values.items() if value is not None]


def stray_keys(file: SettingsFile) -> list[str]:
    """Keys that have no effect where they stand."""
    unknown = [f"permissions.{key}" for key in file.permissions if key not in (*_LISTS, "defaultMode")]
    return unknown + [key for key in file.data if key not in (*_KEYS, "$schema")]
