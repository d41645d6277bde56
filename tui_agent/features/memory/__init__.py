from tui_agent.features.memory.feature import Memory

__all__ = ["Memory"]
