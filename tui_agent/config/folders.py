"""Where the user's own files live. Nothing here creates a folder."""

from pathlib import Path

import platformdirs

_APP = "tui-agent"


def config_dir() -> Path:
    return platformdirs.user_config_path(_APP)


def state_dir() -> Path:
    return platformdirs.user_state_path(_APP)


def user_settings_path() -> Path:
    return config_dir() / "settings.json"


def local_settings_path(project_root: Path) -> Path:
    return project_root / ".tui-agent" / "settings.local.json"
