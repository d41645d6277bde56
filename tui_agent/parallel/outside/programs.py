"""Which other agents there are: the presets that are installed, and the `agents` setting."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tui_agent.config.environment import VARIABLES
from tui_agent.config.faults import first_fault
from tui_agent.config.placeholders import filled
from tui_agent.config.settings import Settings
from tui_agent.protocol.errors import UserError

_NAME = re.compile(r"\w[\w.-]{0,39}")


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    command: str = ""
    args: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    state: tuple[str, ...] = ()
    """Where it keeps its login and its conversations. A folder ends in a slash."""
    config: tuple[str, ...] = ()
    """Folders of settings that it adds files to when it starts. The sandbox lets it, and then drops them."""
    own_variables: tuple[str, ...] = ()
    """How the names begin that the sandbox leaves it, though they look like secrets."""
    silence_seconds: float = 900
    """Longer than the ten minutes for which these agents let a command run."""
    package: str = ""
    fault: str = ""
    """Why it cannot be used."""

    @property
    def places(self) -> list[tuple[Path, bool]]:
        """Its state, and whether each is a folder."""
        return [(_located(each), each.endswith("/")) for each in self.state]

    @property
    def config_folders(self) -> list[Path]:
        return [_located(each) for each in self.config]

    def variables(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Its `env`, with each `${NAME}` filled in."""

        def value_of(variable: str) -> str:
            if variable not in inherited:
                raise UserError(f"The env of {self.name} needs {variable}, which is not set or is tui-agent's own.")
            return inherited[variable]

        return {name: filled(value, value_of) for name, value in self.env}


PRESETS = (
    Program(
        "claude",
        "claude-agent-acp",
        state=("~/.claude/", "~/.claude.json"),
        own_variables=("CLAUDE_",),
        package="@agentclientprotocol/claude-agent-acp",
    ),
    Program(
        "codex", "codex-acp", state=("~/.codex/",), own_variables=("CODEX_",), package="@agentclientprotocol/codex-acp"
    ),
    Program(
        "gemini",
        "gemini",
        ("--acp",),
        state=("~/.gemini/",),
        own_variables=("GEMINI_", "GOOGLE_API_KEY"),
        package="@google/gemini-cli",
    ),
    Program(
        "opencode",
        "opencode",
        ("acp",),
        state=("~/.local/share/opencode/", "~/.local/state/opencode/"),
        config=("~/.config/opencode/",),
        own_variables=("OPENCODE_",),
        package="opencode-ai",
    ),
)
_MOVED_BY = {
    "~/.claude/": "CLAUDE_CONFIG_DIR",
    "~/.codex/": "CODEX_HOME",
    "~/.config/": "XDG_CONFIG_HOME",
    "~/.local/share/": "XDG_DATA_HOME",
    "~/.local/state/": "XDG_STATE_HOME",
}
# These agents load a project's `.env` by themselves, and would pay with such a key in place of their login.
_PROVIDERS = ("GEMINI", "GOOGLE_GENERATIVE_AI", "CODEX", "AZURE_OPENAI", "OPENROUTER", "OPENCODE", "XAI", "MISTRAL")
MODEL_KEYS = (*(f"{each}_API_KEY" for each in (*_PROVIDERS, "GROQ", "DEEPSEEK")), "CLAUDE_CODE_OAUTH_TOKEN")


class _Written(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    command: str = ""
    args: list[str] | None = None
    env: dict[str, str] = Field(default_factory=dict)
    state: list[str] = Field(default_factory=list)
    silenceSeconds: float | None = Field(default=None, gt=0, le=86_400)


def all_programs(settings: Settings, checkout: Path) -> dict[str, Program]:
    """By name, in lower case. A bad entry has a `fault`, and spoils no other."""
    presets = {each.name: each for each in PRESETS}
    found = {name: replace(each, command=path) for name, each in presets.items() if (path := _which(each.command))}
    for file in reversed(settings.files):
        for written_name, value in file.data.get("agents", {}).items():
            name = written_name.strip().casefold()
            if value is False or value is None:
                found.pop(name, None)
                continue
            try:
                found[name] = _read(presets.get(name, Program(name)), value, checkout)
            except ValidationError as error:
                fault = first_fault(error, _Written, f"agents.{written_name}")
                found[name] = Program(name, fault=f"{file.path}: {fault}")
            except UserError as error:
                found[name] = Program(name, fault=f'{file.path}: "agents.{written_name}": {error}')
    return found


def usable_names(settings: Settings, checkout: Path) -> list[str]:
    return sorted(name for name, each in all_programs(settings, checkout).items() if not each.fault)


def program_named(name: str, settings: Settings, checkout: Path) -> Program:
    name = name.strip().casefold()
    if program := all_programs(settings, checkout).get(name):
        if program.fault:
            raise UserError(program.fault)
        return program
    if any(each.key == "agents" and (each.name or "").strip().casefold() == name for each in settings.withheld):
        raise UserError(f"The agent {name} is in this project's settings, which are not trusted. /trust asks.")
    if (preset := next((each for each in PRESETS if each.name == name), None)) and not _which(preset.command):
        raise UserError(f"{preset.command} is not on PATH. `npm install -g {preset.package}` installs it.")
    known = ", ".join(usable_names(settings, checkout))
    others = f"The agents are: {known}." if known else 'None is installed, or named under "agents" in the settings.'
    raise UserError(f"There is no agent {name[:80]!r}. {others}")


def our_variables(settings: Settings) -> set[str]:
    """Our keys, and our servers too: its own login must not be sent to one of those."""
    return {*VARIABLES, *(name for profile in settings.profiles for name in profile.variables)} - {"HOME", "USER"}


def _read(preset: Program, value: object, checkout: Path) -> Program:
    if not _NAME.fullmatch(preset.name):
        raise UserError("A name has up to 40 letters, digits, dots and dashes.")
    if not isinstance(value, dict):
        raise UserError('It must be like {"command": "my-agent", "args": ["--acp"]}.')
    written = _Written.model_validate(value)
    args = preset.args if written.args is None else tuple(written.args)
    if not (command := written.command.strip() or preset.command):
        raise UserError('It needs a "command".')
    texts = (command, *args, *written.state, *written.env, *written.env.values())
    if "\0" in "".join(texts) or any(not name or "=" in name for name in written.env):
        raise UserError("It has a NUL character, or a variable's name that is empty or has an equals sign.")
    if not all(each.startswith(("/", "~/")) for each in written.state):
        raise UserError("state: Each path must begin with / or ~/.")
    if not (path := _which(str(checkout / os.path.expanduser(command)) if "/" in command else command)):
        advice = ' Its arguments go in "args".' if " " in command else ""
        raise UserError(f"There is no program {command}.{advice}")
    return replace(
        preset,
        command=path,
        args=args,
        env=tuple(written.env.items()),
        state=(*preset.state, *written.state),
        silence_seconds=written.silenceSeconds or preset.silence_seconds,
    )


def _which(command: str) -> str | None:
    """Absolute, since a lane's own PATH starts with folders that an agent can write to."""
    return os.path.abspath(path) if (path := shutil.which(command)) else None


def _located(place: str) -> Path:
    for usual, variable in _MOVED_BY.items():
        if place.startswith(usual) and os.path.isabs(moved := os.environ.get(variable, "")):
            return Path(moved, place.removeprefix(usual))
    return Path(place).expanduser()
