from tui_agent.features.hooks.feature import Hooks

__all__ = ["Hooks"]
