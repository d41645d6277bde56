"""Settings that follow their files during a run. What tightens applies at once, and the rest waits for a yes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tui_agent.config.changes import Change, changes_between, confines_more, is_safe
from tui_agent.config.entries import DOTENV, Entry
from tui_agent.config.files import Stamp, stamp_of
from tui_agent.config.modes import default_mode
from tui_agent.config.options import Options
from tui_agent.config.settings import Agreement, Settings, merge, read_at_launch
from tui_agent.config.settings_file import SettingsFile
from tui_agent.config.sources import places_of, read_sources
from tui_agent.system.project import Project


@dataclass(frozen=True, slots=True)
class News:
    applied: Sequence[Change] = ()
    waiting: Sequence[Change] = ()
    """Only those that have just come."""
    faults: Sequence[str] = ()
    warnings: Sequence[str] = ()


class LiveSettings:
    def __init__(
        self, options: Options, project: Project, trusted: bool, check: Callable[[SettingsFile], None]
    ) -> None:
        """Raises `UserError` for a broken file. `check` finds the faults that the schema cannot."""
        self.trusted = trusted
        self._options, self._project, self._check = options, project, check
        self._places = places_of(project, options.folder)
        self._stamps = self._stamps_now()
        self._written = read_at_launch(project, self._places, check)
        self._entries = list(self._written.entries)
        agreement = self._agreement()
        self._in_force = {entry.slot: entry for entry in self._entries if agreement.allows(entry)}
        self.settings = self._merged()

    @property
    def waiting(self) -> list[Change]:
        """Where the files differ from what is in force. An untrusted folder's blank asks for nothing."""
        changes = changes_between(self._in_force.values(), self._entries)
        return [change for change in changes if self.trusted or change.old or not change.entry.is_blank]

    def refresh(self, *, by_user: bool, force: bool = False) -> News:
        """Cheap when no file has changed. `by_user` is whether no agent can have written since the last call."""
        if (stamps := self._stamps_now()) == self._stamps and not force:
            return News()
        self._stamps, before, known = stamps, self._written, set(self.waiting)
        self._written = written = read_sources(self._project, self._places, self._check)
        self._entries = [*written.entries, *(entry for entry in self._entries if entry.path in written.faults)]
        agreement = self._agreement()
        changes = [change for change in self.waiting if change not in known]
        applied = [change for change in changes if self._needs_no_question(change, agreement, by_user)]
        self.accept(applied)
        return News(
            [change for change in applied if not (change.new and agreement.is_own(change.new))],
            [change for change in self.waiting if change not in known and change.entry.key != DOTENV],
            [fault for path, fault in written.faults.items() if before.faults.get(path) != fault],
            [warning for warning in written.warnings if warning not in before.warnings],
        )

    def accept(self, changes: Iterable[Change]) -> None:
        """Exactly these, whatever the files have come to say since they were shown."""
        for change in changes:
            if change.new:
                self._in_force[change.new.slot] = change.new
            else:
                self._in_force.pop(change.entry.slot, None)
        if (merged := self._merged()) != self.settings:
            self.settings = merged

    def trust(self, shown: Sequence[Change]) -> None:
        self.trusted = True
        self.accept([*shown, *(change for change in self.waiting if not change.old and change.entry.is_blank)])

    def forget(self, slot: tuple[Path, str, str | None]) -> None:
        """For what the user has just removed in the app."""
        self._entries = [entry for entry in self._entries if entry.slot != slot]
        self.accept([Change(self._in_force[slot], None)] if slot in self._in_force else [])

    def accept_own(self) -> None:
        """What the user has just saved in the app may have been in the file, and waiting, already."""
        agreement = self._agreement()
        self.accept([change for change in self.waiting if change.new and agreement.is_own(change.new)])

    def _needs_no_question(self, change: Change, agreement: Agreement, by_user: bool) -> bool:
        new = change.new
        if is_safe(change, default_mode(self._in_force.values())) or (new and agreement.is_own(new)):
            return True
        # These tighten, but a check runs code and a sandbox spares questions, so it matters who wrote them.
        if not (new and by_user and agreement.allows(new)):
            return False
        if new.key == "lanes.check":
            return all(entry.key != new.key or not entry.value.strip() for entry in self._in_force.values())
        return new.key == DOTENV or (new.key == "sandbox" and confines_more(change))

    def _agreement(self) -> Agreement:
        return Agreement(self._options, self._project, self.trusted, self._entries)

    def _merged(self) -> Settings:
        files = {path: number for number, (path, _) in enumerate(self._places)}
        written = {entry.slot: number for number, entry in enumerate(self._entries)}

        def position(entry: Entry) -> tuple[int, int]:
            return files.get(entry.path, len(files)), written.get(entry.slot, len(written))

        withheld = [change.new for change in self.waiting if change.new]
        in_force = sorted(self._in_force.values(), key=position)
        return merge(self._options, self._project, in_force, withheld, self._written.warnings)

    def _stamps_now(self) -> list[Stamp]:
        return [stamp_of(path) for path, _ in self._places]
