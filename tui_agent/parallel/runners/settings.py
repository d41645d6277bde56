"""The `lanes.runner` key of the settings files."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator

from tui_agent.config.faults import first_fault
from tui_agent.config.placeholders import filled
from tui_agent.protocol.errors import UserError


def _name(text: str) -> str:
    if not re.fullmatch(r"[^\s\0-][^\s\0]*", text := text.strip()):
        raise ValueError("It must be one word that does not begin with a dash")
    return text


Name = Annotated[str, AfterValidator(_name)]
Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class RunnerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    setup: Text | None = None
    """In place of the lane's. A blank one means none."""
    cache: Text = ""
    env: dict[Variable, Text] = Field(default_factory=dict)
    files: list[Text] = Field(default_factory=list, alias="copy")
    """Patterns for the ignored files that go along."""
    history: bool = True
    queueTimeout: float = Field(default=1_800, gt=0, le=7 * 86_400)
    silenceSeconds: int = Field(default=30, ge=3, le=3_000)

    @field_validator("env", mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            return {name: f"${{{name}}}" for name in value}
        if not isinstance(value, dict):
            raise ValueError("It must be a list of names, or an object of values")
        return value

    def variables(self, known: Mapping[str, str]) -> dict[str, str]:
        """With each `${VAR}` filled in."""

        def value_of(variable: str) -> str:
            if (value := known.get(variable)) is None:
                raise UserError(f"lanes.runner.env names ${variable}, which is not set or is a model's key.")
            return value

        return {name: filled(text, value_of) for name, text in self.env.items()}


class CommandSettings(RunnerSettings):
    argv: list[Text] = Field(min_length=1)
    argvEnv: list[Variable] = Field(default_factory=list)
    """More of the app's variables that the prefix itself needs."""


class SshSettings(RunnerSettings):
    host: Name
    options: list[Text] = Field(default_factory=list)


class SlurmSettings(RunnerSettings):
    options: list[Text] = Field(default_factory=list)


class ContainerSettings(RunnerSettings):
    image: Name | None = None
    """None is the devcontainer's."""
    engine: Text = ""
    """The program. If blank, docker or else podman."""
    host: Name | None = None
    options: list[Text] = Field(default_factory=list)


class KubernetesSettings(RunnerSettings):
    image: Name | None = None
    """None is that of the template's first container, or else the devcontainer's."""
    context: Text = ""
    namespace: Name | None = None
    resources: dict[str, Any] = Field(default_factory=dict)
    podTemplate: dict[str, Any] = Field(default_factory=dict)


_KINDS: Mapping[str, type[RunnerSettings]] = {
    "container": ContainerSettings,
    "kubernetes": KubernetesSettings,
    "slurm": SlurmSettings,
    "ssh": SshSettings,
    "command": CommandSettings,
}


def read_runner(given: Mapping[str, Any]) -> RunnerSettings:
    """Raises `UserError`. Null counts as absent, as in all settings."""
    rest = {key: value for key, value in given.items() if value is not None}
    if (shape := _KINDS.get(str(rest.pop("kind", "")).strip().lower())) is None:
        raise UserError(f'"lanes.runner.kind" must be one of {", ".join(_KINDS)}.')
    try:
        return shape.model_validate(rest)
    except ValidationError as error:
        raise UserError(first_fault(error, shape, "lanes.runner")) from None
