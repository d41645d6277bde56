"""The `lanes` key of the settings files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tui_agent.config.settings import Settings
from tui_agent.config.settings_file import SettingsFile


@dataclass(frozen=True, slots=True)
class LaneSettings:
    dir: str | None = None
    """Where new lanes go, from the project's root. None is the user's data folder."""
    prefix: str = "wt/"
    copy: tuple[str, ...] = ()
    """Patterns, as in `.gitignore`, for the ignored files that a new lane gets."""
    setup: str | None = None
    check: str | None = None
    check_timeout: float = 600
    auto_land: bool = False
    """For the caller of `Lander.land`, which then passes no `approve`."""


def read_lane_settings(files: Sequence[SettingsFile], check: str | None = None) -> LaneSettings:
    """`files` is `Settings.files`, and `check` the flag. A blank command turns off one from a later file."""
    return _from(_merged(files, check))


def given_lane_settings(settings: Settings, check: str | None, answers: dict[str, Any]) -> dict[str, Any]:
    """By their keys in the files. `answers` are the user's choices in this run."""
    return _merged(settings.files, None) | settings.own_lanes | answers | _merged((), check)


def lane_settings(settings: Settings, check: str | None, answers: dict[str, Any]) -> LaneSettings:
    return _from(given_lane_settings(settings, check, answers))


def _merged(files: Sequence[SettingsFile], check: str | None) -> dict[str, Any]:
    given = {key: value for file in reversed(files) for key, value in file.lanes.items() if value is not None}
    return given | ({"check": check} if check else {})


def _from(given: dict[str, Any]) -> LaneSettings:
    default = LaneSettings()
    return LaneSettings(
        dir=given.get("dir", "").strip() or None,
        prefix=given.get("prefix", default.prefix).strip(),
        copy=tuple(given.get("copy", ())),
        setup=given.get("setup", "").strip() or None,
        check=given.get("check", "").strip() or None,
        check_timeout=given.get("checkTimeout", default.check_timeout),
        auto_land=given.get("autoLand", default.auto_land),
    )
