"""A project's `.mcp.json`."""

from pathlib import Path

from tui_agent.config.files import read_json
from tui_agent.config.settings_file import SettingsFile, check_settings
from tui_agent.protocol.errors import UserError


def read_mcp_file(project_root: Path) -> tuple[SettingsFile | None, list[str]]:
    """Also returns warnings. A broken file costs only its servers, as it holds nothing that restricts a call."""
    path = project_root / ".mcp.json"
    try:
        if not (data := read_json(path)):
            return None, []
        check_settings(path, data, ("mcpServers",))
        if "mcpServers" not in data:
            raise UserError(f'{path}: the servers must be inside "mcpServers".')
    except UserError as error:
        return None, [f"{error} Its servers were left out."]
    return SettingsFile(path, {"mcpServers": data["mcpServers"]}, is_project=True), []
