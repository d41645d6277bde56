"""The settings files merged, without what an untrusted folder may not decide."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tui_agent.config.environment import read_dotenv
from tui_agent.config.files import read_json
from tui_agent.config.folders import local_settings_path, user_settings_path
from tui_agent.config.mcp_file import read_mcp_file
from tui_agent.config.options import Options
from tui_agent.config.profiles import ModelProfile, read_profiles
from tui_agent.config.settings_file import ACTIONS, SHARED_KEYS, check_settings, stray_keys, values_needing_trust
from tui_agent.config.settings_file import SettingsFile as SettingsFile
from tui_agent.config.trust import own_lane_settings, own_rules
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.rules import WrittenRule
from tui_agent.protocol.status import Mode

_MODES: dict[str, Mode] = {
    "manual": "manual",
    "default": "manual",
    "dontask": "manual",
    "auto": "auto",
    "acceptedits": "acceptEdits",
    "plan": "plan",
}
# Neither of manual and plan is tighter than the other: plan runs read-only commands, and manual obeys allow rules.
_AS_TIGHT_AS: dict[Mode, tuple[Mode, ...]] = {
    "acceptEdits": ("acceptEdits", "auto", "manual", "plan"),
    "auto": ("auto", "manual", "plan"),
    "manual": ("manual",),
    "plan": ("plan",),
}
_MOST_NAMED = 12


@dataclass(frozen=True, slots=True)
class Settings:
    """`mode`, `effort` and `context_window` take the flags into account; `connection.resolve` picks the model."""

    rules: tuple[WrittenRule, ...] = ()
    """From the files only."""
    extra_folders: tuple[Path, ...] = ()
    mode: Mode = "auto"
    model: str | None = None
    subagent_model: str | None = None
    teammate_model: str | None = None
    profiles: tuple[ModelProfile, ...] = ()
    """Highest precedence first, so a name may appear twice."""
    effort: str | None = None
    context_window: int | None = None
    theme: str | None = None
    files: tuple[SettingsFile, ...] = ()
    """Highest precedence first. An untrusted project's are left out."""
    hooks_file: SettingsFile | None = None
    """A trusted project's `.hooks.json`."""
    mcp_file: SettingsFile | None = None
    """A trusted project's `.mcp.json`."""
    own_lanes: dict[str, Any] = field(default_factory=dict)
    """The lane settings that the user chose in the app, which hold without trust."""
    withheld: tuple[str, ...] = ()
    """What the folder holds that needs trust, whether or not it has it."""
    warnings: tuple[str, ...] = ()


def load_settings(options: Options, project_root: Path, trusted: bool) -> Settings:
    files = [file for place in settings_paths(project_root) if (file := read_settings_file(*place))]
    in_force = [file for file in files if trusted or not file.is_project]
    dotenv = read_dotenv(project_root)
    warnings = [warning for file in files for warning in _warnings(file)]
    user_modes = [mode for file in files if not file.is_project and (mode := _mode(file))]
    user_mode: Mode = user_modes[0] if user_modes else "auto"
    own = {local_settings_path(project_root): own_rules(project_root)}

    rules, modes, withheld, own_lanes = [], [], [], {}
    for file in files:
        obeyed = trusted or not file.is_project
        saved = own.get(file.path, frozenset())
        anchor = project_root if file.is_project else file.path.parent
        rules += [
            WrittenRule(action, text, anchor, file.path)
            for action in ACTIONS
            for text in dict.fromkeys(file.listed(action))
            if obeyed or action != "allow" or text in saved
        ]
        if (mode := _mode(file)) and (obeyed or mode in _AS_TIGHT_AS[user_mode]):
            modes.append(mode)
        if file.lanes and file.path in own:
            chosen = own_lane_settings(project_root).items()
            own_lanes = {key: value for key, value in chosen if file.lanes.get(key) == value}
            file = replace(file, data=file.data | {"lanes": file.lanes | dict.fromkeys(own_lanes)})
        if file.is_project:
            withheld += _needing_trust(file, project_root, saved, user_mode)
    if hooks_file := read_hooks_file(project_root):
        withheld += _needing_trust(hooks_file, project_root, frozenset(), user_mode)
    mcp_file, mcp_warnings = read_mcp_file(project_root)
    if mcp_file:
        withheld += _needing_trust(mcp_file, project_root, frozenset(), user_mode)
    if dotenv.values:
        withheld.append(f".env sets {', '.join(dotenv.values)}")

    folders = [text for file in in_force for text in file.listed("additionalDirectories")]
    real_folders = [Path(os.path.realpath(project_root / os.path.expanduser(text))) for text in folders]
    return Settings(
        rules=tuple(rules),
        extra_folders=tuple(dict.fromkeys(real_folders)),
        mode=options.mode or (modes[0] if modes else "auto"),
        model=_model(files, "model", trusted),
        subagent_model=_model(files, "subagentModel", trusted),
        teammate_model=_model(files, "teammateModel", trusted),
        profiles=tuple(profile for file in in_force for profile in read_profiles(file)),
        effort=options.effort or (_first(files, "effort") or "").lower() or None,
        context_window=options.context_window or _first(files, "contextWindow"),
        theme=_first(files, "theme"),
        files=tuple(in_force),
        hooks_file=hooks_file if trusted else None,
        mcp_file=mcp_file if trusted else None,
        own_lanes=own_lanes,
        withheld=tuple(withheld),
        warnings=(*warnings, *mcp_warnings, *dotenv.warnings),
    )


def settings_paths(project_root: Path) -> list[tuple[Path, bool]]:
    """Highest precedence first, each with whether it is the project's."""
    user_paths = [user_settings_path(), Path.home() / ".claude" / "settings.json"]
    # In the home folder, the project's files are the user's.
    taken = {os.path.realpath(path) for path in user_paths}
    project_paths = [
        path
        for folder in (".tui-agent", ".claude")
        for name in ("settings.local.json", "settings.json")
        if os.path.realpath(path := project_root / folder / name) not in taken
    ]
    return [(path, path in project_paths) for path in (*project_paths, *user_paths)]


def read_settings_file(path: Path, is_project: bool) -> SettingsFile | None:
    if (data := read_json(path)) is None:
        return None
    if _is_claudes(path):
        check_settings(path, data, SHARED_KEYS)
        data = {key: data[key] for key in (*SHARED_KEYS, "disableAllHooks") if key in data}
    else:
        check_settings(path, data)
    return SettingsFile(path, data, is_project)


def read_hooks_file(project_root: Path) -> SettingsFile | None:
    path = project_root / ".hooks.json"
    if not (data := read_json(path)):
        return None
    check_settings(path, data, ("hooks",))
    if "hooks" not in data:
        raise UserError(f'{path}: the events must be inside "hooks", as in {{"hooks": {{"PreToolUse": [...]}}}}.')
    return SettingsFile(path, {"hooks": data["hooks"]}, is_project=True)


def _is_claudes(path: Path) -> bool:
    return path.parent.name == ".claude"


def _first(files: Sequence[SettingsFile], key: str) -> Any:
    values = (file.data.get(key) for file in files)
    return next(filter(None, (value.strip() if isinstance(value, str) else value for value in values)), None)


def _model(files: Sequence[SettingsFile], key: str, trusted: bool) -> Any:
    """The name of a profile that waits for trust is passed over: no server would know it."""
    waiting = {name for file in files if file.is_project and not trusted for name in file.data.get("models") or ()}
    return _first([file for file in files if not (file.is_project and _first([file], key) in waiting)], key)


def _mode_name(file: SettingsFile) -> str:
    return str(file.permissions.get("defaultMode") or "").strip().lower()


def _mode(file: SettingsFile) -> Mode | None:
    name = _mode_name(file)
    if name in ("", "bypasspermissions"):
        return None
    # Claude Code may gain modes, and its files should not stop us from starting.
    if name not in _MODES and not _is_claudes(file.path):
        raise UserError(f'{file.path}: "permissions.defaultMode" must be one of manual, auto, acceptEdits, plan.')
    return _MODES.get(name, "manual")


def _warnings(file: SettingsFile) -> list[str]:
    warnings = [] if _is_claudes(file.path) else [f'"{key}" is no setting, and was ignored' for key in stray_keys(file)]
    # A rule pasted from a web page may hold a no-break space, and then matches nothing that is typed.
    rules = (text for action in ACTIONS for text in file.listed(action))
    warnings += [f"the rule {text!r} holds an invisible character" for text in rules if _has_invisible(text)]
    name = _mode_name(file)
    if name == "bypasspermissions":
        warnings.append("bypassPermissions was ignored; only --permission-mode turns it on")
    elif _mode(file) == "manual" and name not in ("manual", "default"):
        warnings.append(f'there is no mode "{file.permissions["defaultMode"]}" here, so it counts as manual')
    return [f"{file.path}: {warning}." for warning in warnings]


def _has_invisible(text: str) -> bool:
    return not text.replace("\n", "").replace("\t", "").isprintable()


def _needing_trust(file: SettingsFile, project_root: Path, saved: frozenset[str], user_mode: Mode) -> list[str]:
    mode = _mode(file)
    claims: dict[str, Sequence[str]] = {
        "allows": [text for text in file.listed("allow") if text not in saved],
        "sets the mode to": [mode] if mode and mode not in _AS_TIGHT_AS[user_mode] else [],
        "runs hooks on": [event for event, hooks in (file.data.get("hooks") or {}).items() if hooks],
        "adds the models": [profile.claim for profile in read_profiles(file)],
        "sets": values_needing_trust(file),
        "starts the MCP servers": list(file.data.get("mcpServers") or ()),
        "opens the extra folders": file.listed("additionalDirectories"),
    }
    return [f"{file.path.relative_to(project_root)} {verb} {_some(names)}" for verb, names in claims.items() if names]


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
