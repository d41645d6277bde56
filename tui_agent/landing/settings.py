"""The `lanes` key of the settings files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
    given: dict[str, Any] = {}
    for file in reversed(files):
        given |= {key: value for key, value in file.lanes.items() if value is not None}
    default = LaneSettings()
    return LaneSettings(
        dir=given.get("dir", "").strip() or None,
        prefix=given.get("prefix", default.prefix).strip(),
        copy=tuple(given.get("copy", ())),
        setup=given.get("setup", "").strip() or None,
        check=(check or given.get("check", "")).strip() or None,
        check_timeout=given.get("checkTimeout", default.check_timeout),
        auto_land=given.get("autoLand", default.auto_land),
    )
