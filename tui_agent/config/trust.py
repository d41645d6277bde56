"""What the user agreed to in a project. It is recorded outside the folder, where a clone cannot supply it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tui_agent.config.files import editing_json, read_json, state_file_for


def is_trusted(project_root: Path) -> bool:
    return (read_json(_record_path(project_root)) or {}).get("trusted") is True


def trust(project_root: Path) -> None:
    with editing_json(_record_path(project_root), private=True) as record:
        record.update(folder=str(project_root), trusted=True)


def own_rules(project_root: Path) -> frozenset[str]:
    """The allow rules that the user saved here. They need no trust, and give none to the rest of the folder."""
    return frozenset((read_json(_record_path(project_root)) or {}).get("ownRules", ()))


def change_own_rules(project_root: Path, *, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
    with editing_json(_record_path(project_root), private=True) as record:
        rules = {*record.get("ownRules", ()), *add}.difference(remove)
        record.update(folder=str(project_root), ownRules=sorted(rules))


def own_lane_settings(project_root: Path) -> dict[str, Any]:
    """The lane settings that the user chose here. Like their own rules, these exact values need no trust."""
    return dict((read_json(_record_path(project_root)) or {}).get("ownLanes", {}))


def add_own_lane_settings(project_root: Path, chosen: dict[str, Any]) -> None:
    with editing_json(_record_path(project_root), private=True) as record:
        record.update(folder=str(project_root), ownLanes=record.get("ownLanes", {}) | chosen)


def _record_path(project_root: Path) -> Path:
    return state_file_for(project_root, "trust", ".json")
