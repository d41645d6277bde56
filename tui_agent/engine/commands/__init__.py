"""The slash commands that belong to no feature."""
