from tui_agent.features.instructions.feature import Instructions

__all__ = ["Instructions"]
