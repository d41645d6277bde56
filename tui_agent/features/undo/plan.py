"""Works out what reversing a step would do to the files as they are now."""

import errno
import stat
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from tui_agent.features.undo.entries import Change, Changes, Entry, parents
from tui_agent.features.undo.steps import Direction, Step

Doubt = Literal["edited", "committed"]
Reason = Doubt | Literal["not covered", "blocked", "occupied"]


@dataclass(slots=True)
class Plan:
    step: Step
    direction: Direction
    writes: Changes = field(default_factory=dict)
    """From what is there now to what will be."""
    left: dict[str, Reason] = field(default_factory=dict)
    questions: dict[Doubt, list[str]] = field(default_factory=dict)
    """A plan that has some was not carried out."""
    overwritten: list[str] = field(default_factory=list)
    """Written although they were changed since."""
    already: Changes = field(default_factory=dict)
    """Reversed, and needing no write."""
    failures: dict[str, str] = field(default_factory=dict)

    def note_failures(self, errors: Mapping[str, OSError]) -> None:
        for path, error in errors.items():
            del self.writes[path]
            if error.errno == errno.ENOTEMPTY:
                self.left[path] = "occupied"
            else:
                self.failures[path] = str(error.strerror)

    def reversed_step(self) -> Step:
        """The step for the other stack, which holds all that this plan overwrites."""
        step = self.step
        # A redo also finds files that a failed or killed undo never reached, and the next undo must try them again.
        done = self.writes | (self.already if self.direction == "redo" else {})
        left = {path: change for path, change in step.changes.items() if path not in done}
        return replace(step, changes=step.left | done, left=left, holds_users_edits=bool(self.overwritten))


def make_plan(
    step: Step, direction: Direction, entry_at: Callable[[str], Entry | None], answers: Mapping[str, bool]
) -> Plan:
    """`answers` says, for paths in doubt, whether to write them anyway."""
    plan = Plan(step, direction)
    foreign, committed = (set(step.foreign), set(step.committed)) if direction == "undo" else (set(), set())

    def is_uncovered(path: str) -> bool:
        return any(entry and not entry.mode for entry in (entry_at(path), *step.changes.get(path, ())))

    for path, (wanted, expected) in sorted(step.changes.items()):
        now = entry_at(path)
        if uncovered := [each for each in (path, *parents(path)) if is_uncovered(each)]:
            plan.left[uncovered[-1]] = "not covered"
        elif now == wanted:
            plan.already[path] = Change(expected, wanted)
        else:
            doubt: Doubt | None = "edited" if now != expected or path in foreign else None
            doubt = doubt or ("committed" if path in committed else None)
            if doubt and not answers.get(path):
                plan.left[path] = doubt
                if path not in answers:
                    plan.questions.setdefault(doubt, []).append(path)
            else:
                plan.writes[path] = Change(now, wanted)
                plan.overwritten += [path] * (doubt == "edited")
    _settle_folders(plan, entry_at)
    return plan


def _settle_folders(plan: Plan, entry_at: Callable[[str], Entry | None]) -> None:
    """A folder stays as it is around what is left alone, and nothing is written below a link or a file."""
    writes = plan.writes
    for folder in {folder for path in plan.left for folder in parents(path)} & writes.keys():
        if writes[folder].is_of_folder and None in writes[folder]:
            del writes[folder]
    for path in sorted(path for path, change in writes.items() if change.new):
        above = {folder: writes[folder].new if folder in writes else entry_at(folder) for folder in parents(path)}
        if any(entry and not entry.is_folder for entry in above.values()):
            del writes[path]
            plan.left[path] = "blocked"
            continue
        for folder in (folder for folder, entry in above.items() if entry is None):
            former = plan.step.changes.get(folder, Change(None, None)).old
            made = former if former and former.is_folder else Entry(stat.S_IFDIR | 0o755)
            writes[folder] = Change(entry_at(folder), made)
