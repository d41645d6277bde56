"""Reading, changing and searching files."""

from tui_agent.features.files.tools import Files

__all__ = ["Files"]
