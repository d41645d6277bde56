from tui_agent.agent.feature import Feature
from tui_agent.agent.surroundings import Surroundings


class Tasks(Feature):
    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
