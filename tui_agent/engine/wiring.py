"""Which features exist, and what each is handed."""

from tui_agent.agent.feature import Feature
from tui_agent.features.files import Files
from tui_agent.features.mentions import Mentions
from tui_agent.features.shell import Shell
from tui_agent.features.situation import Situation
from tui_agent.features.talk import Talk
from tui_agent.features.todos import Todos
from tui_agent.workspace.spawner import Spawner


def build_features(spawner: Spawner) -> list[Feature]:
    return [Files(), Shell(spawner), Todos(), Talk(), Mentions(), Situation()]
