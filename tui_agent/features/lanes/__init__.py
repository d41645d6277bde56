"""Lanes: git worktrees that agents work in, and from which their work lands."""

from collections.abc import Callable
from pathlib import Path

from tui_agent.agent.feature import Feature
from tui_agent.agent.surroundings import Surroundings
from tui_agent.features.lanes.keeper import Keeper
from tui_agent.store.board import Board


class LaneFeature(Feature):
    def __init__(self, surroundings: Surroundings, board: Board, jobs_in: Callable[[Path], list[str]]) -> None:
        self.keeper = Keeper(surroundings, board, jobs_in)
