"""This run's settings, rules and model connection, kept in step with the files that they come from."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tui_agent.config.changes import Change
from tui_agent.config.claude_code import record_path
from tui_agent.config.connection import OPENAI, VENDORS, Connection, Vendor, resolve
from tui_agent.config.entries import Entry
from tui_agent.config.environment import read_dotenv, take_keys
from tui_agent.config.folders import config_dir, state_dir
from tui_agent.config.live import LiveSettings, News
from tui_agent.config.options import Options
from tui_agent.config.saved_answers import SavedAnswers
from tui_agent.config.saving import remove_rule, save_allow_rules
from tui_agent.config.settings import Settings, SettingsFile, rules_in, subfolder_of
from tui_agent.config.trust import change_doubts, is_trusted, trust
from tui_agent.engine.folders import project_state_dir
from tui_agent.models.catalog import DEFAULT_MODEL, DEFAULT_OPENAI_MODEL
from tui_agent.permissions.gate import Gate
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.rules import WrittenRule
from tui_agent.system.project import Project


class Setup:
    def __init__(self, options: Options, project: Project, environment: Mapping[str, str]) -> None:
        self.options = options
        self.project = project
        self.state_dir = project_state_dir(project)
        self.gate = Gate([config_dir(), state_dir(), Path.home() / ".claude", record_path()])
        self.saved_answers = SavedAnswers(project.root)
        self._environment = dict(environment)
        self._unsaved_rules = [
            *(WrittenRule("allow", text, project.root) for text in options.allowed_tools),
            *(WrittenRule("deny", text, project.root) for text in options.disallowed_tools),
        ]
        self._added_folders = list(options.added_folders)
        self.may_agents_write: Callable[[], bool] = lambda: False
        self.on_news: Callable[[News], None] = lambda news: None
        self._live = LiveSettings(options, project, options.trust or is_trusted(project.root), self._check_rules)
        self._doubted: set[Change] = set()
        self._load_rules()
        self._connect()

    @property
    def settings(self) -> Settings:
        """The same object until something changes."""
        return self._live.settings

    @property
    def trusted(self) -> bool:
        return self._live.trusted

    @property
    def waiting(self) -> list[Change]:
        """What the files say that the user has yet to agree to."""
        return self._live.waiting

    @property
    def rules(self) -> list[WrittenRule]:
        return [*self.settings.rules, *self._unsaved_rules]

    def refresh(self, *, force: bool = False) -> None:
        """Cheap enough for every call."""
        # A folder that was moved away has not changed its mind.
        if not self.project.checkout.exists():
            return
        before, by_user = self.settings, not self.may_agents_write()
        news = self._live.refresh(by_user=by_user, force=force)
        if not by_user and news.waiting:
            self._doubted.update(news.waiting)
            change_doubts(self.project.root, add=_new_entries(news.waiting))
        if self.settings is not before or news.waiting or news.faults:
            self._announce(news)

    def reload(self) -> None:
        """`refresh`, and the connection too."""
        self.refresh(force=True)
        self._connect()

    def is_doubted(self, changes: Sequence[Change]) -> bool:
        return not self._doubted.isdisjoint(changes)

    def accept(self, changes: Sequence[Change]) -> None:
        still_waiting = set(self.waiting)
        change_doubts(self.project.root, remove=_new_entries(changes))
        self._live.accept([change for change in changes if change in still_waiting])
        self._announce(News())

    def _announce(self, news: News) -> None:
        self._load_rules()
        self._take_profile_keys()
        self.on_news(news)

    def _check_rules(self, file: SettingsFile) -> None:
        Gate([]).load(rules_in(file, self.project), ())

    def _load_rules(self) -> None:
        self.gate.load(self.rules, dict.fromkeys([*self.settings.extra_folders, *self._added_folders]))

    def _connect(self) -> None:
        self.connection, model = resolve(
            self.options, self._environment, self.settings, self.project.main, self.trusted
        )
        self.model = model or (DEFAULT_OPENAI_MODEL if self.connection.url == OPENAI.url else DEFAULT_MODEL)
        self.vendor_connections = [self._connection_for(vendor) for vendor in VENDORS.values()]
        self._take_profile_keys()

    def _take_profile_keys(self) -> None:
        variables = {profile.key_variable for profile in self.settings.profiles if profile.key_variable}
        self._environment |= take_keys(variables)
        # A header may name any variable, such as USER, so those stay in the environment.
        variables |= {name for profile in self.settings.profiles for name in profile.header_variables}
        written = read_dotenv(self.project.main, variables).values if self.trusted and variables else {}
        known = {
            **written,
            **{name: os.environ[name] for name in variables if os.environ.get(name)},
            **self._environment,
        }
        self.profile_keys = {name: known[name] for name in variables if name in known}

    def _connection_for(self, vendor: Vendor) -> Connection:
        """What its variables, or a login, set up. A fault in them matters only to the usual connection."""
        options = replace(self.options, provider=vendor.provider, base_url=None)
        with suppress(UserError):
            return resolve(options, self._environment, self.settings, self.project.main, self.trusted)[0]
        return Connection(provider=vendor.provider)

    def trust_folder(self, shown: Sequence[Change]) -> None:
        entries = _new_entries(shown)
        trust(self.project.root, entries, (subfolder_of(entry.path, self.project) for entry in entries))
        self._live.trust(shown)
        self.accept(shown)
        self._connect()

    def add_folder(self, folder: Path) -> None:
        self._added_folders.append(folder)
        self._load_rules()

    def remove_rule(self, rule: WrittenRule) -> None:
        with self.saved_answers.saving():
            remove_rule(self.project.root, rule)
        assert rule.source
        self._live.forget((rule.source, f"permissions.{rule.action}", rule.text))
        self._announce(News())
        self.refresh()

    def allow(self, rules: Sequence[str]) -> str | None:
        """The rules apply at once. If they cannot be saved they hold for this run, and the reason is returned."""
        try:
            with self.saved_answers.saving():
                save_allow_rules(self.project.root, rules)
            self.refresh()
            self._live.accept_own()
            self._load_rules()
        except (UserError, OSError) as error:
            self._unsaved_rules += [WrittenRule("allow", text, self.project.root) for text in rules]
            self._load_rules()
            return str(error)
        return None


def _new_entries(changes: Sequence[Change]) -> list[Entry]:
    return [change.new for change in changes if change.new and change.new.is_project]
