"""What the app has written into the project for the user, so that undo can tell it from an agent's work."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tui_agent.config.files import Stamp, stamp_of
from tui_agent.config.folders import local_settings_path

Stamps = dict[Path, Stamp]


@dataclass(frozen=True, slots=True)
class Moment:
    saves: int
    stamps: Stamps


class SavedAnswers:
    def __init__(self, project_root: Path) -> None:
        self._settings = local_settings_path(project_root)
        self._saves: list[tuple[Stamps, Stamps]] = []

    def now(self) -> Moment:
        return Moment(len(self._saves), self._stamps())

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Goes around each change of the project's local settings."""
        before = self._stamps()
        try:
            yield
        finally:
            self._saves.append((before, self._stamps()))

    def since(self, moment: Moment) -> list[Path]:
        """The files that saves have changed and nothing else has, with the folder that they may have made."""
        expected = moment.stamps
        for before, after in self._saves[moment.saves :]:
            expected = {path: after[path] if before[path] == stamp else stamp for path, stamp in expected.items()}
        saved = [path for path, stamp in self._stamps().items() if stamp == expected[path] != moment.stamps[path]]
        return [self._settings.parent, *saved] if saved else []

    def _stamps(self) -> Stamps:
        return {path: stamp_of(path) for path in (self._settings, self._settings.with_name(".gitignore"))}
