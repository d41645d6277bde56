"""The bash tool. Each command gets a new shell; only its folder carries over."""

import asyncio
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import Field

from tui_agent.agent.agent import Agent
from tui_agent.agent.feature import Feature
from tui_agent.agent.tool import MAX_OUTPUT_CHARS, AnyTool, Arguments, Running, Tool, ToolError, ToolOutput
from tui_agent.permissions.gate import is_read_only
from tui_agent.protocol.access import Access, Runs
from tui_agent.workspace.spawner import Spawner
from tui_agent.workspace.text import plain
from tui_agent.workspace.workspace import Workspace

DEFAULT_SECONDS = 120
MAX_SECONDS = 1800

# The command arrives on stdin, so it can be of any length, and `pgrep -f` does not find the shell that runs it.
# It ends in NUL, so half of one never runs. The last folder goes back on what was stderr: after the command, and
# also from a trap, since a command may either exit or set its own trap. One line keeps bash's line numbers right.
_SCRIPT = "; ".join(
    (
        "IFS= read -r -d '' __command || exit",
        "exec </dev/null 97>&2 2>&1",
        "__report() { builtin printf '\\0' >&97 && builtin pwd -P >&97 || :; }",
        "trap '{ __report; } 2>/dev/null' EXIT",
        'eval "$__command"',
        "{ __status=$?; set +x; __report; } 2>/dev/null",
        'exit "$__status"',
    )
)


async def run_command(
    spawner: Spawner, workspace: Workspace, command: str, timeout: float, log: Path, show: Callable[[str], None]
) -> ToolOutput:
    if "\0" in command:
        raise ToolError("The command holds a NUL character, which no shell accepts. Write it as printf '\\0'.")
    start = workspace.cwd
    if not os.path.isdir(start):
        # The command was written, and approved, for the other folder: `rm *` must not run in this one.
        raise ToolError(f"The command did not run. {_move_to(workspace, start)}")
    try:
        finished = await spawner.run(
            ["bash", "-c", _SCRIPT],
            cwd=start,
            timeout=timeout,
            log=log,
            # CDPATH would take `cd src` somewhere other than the gate believes.
            env={**workspace.environment, "CDPATH": ""},
            on_output=show,
            stdin=command.encode(errors="replace") + b"\0",
            split_errors=True,
        )
    except OSError as error:
        raise ToolError(f"bash could not start: {error}") from error

    output = finished.output
    text = plain(output) if len(output) <= MAX_OUTPUT_CHARS else await asyncio.to_thread(plain, output)
    lines = [text.rstrip() or "(no output)"]
    if finished.log:
        lines.append(f"[More of the output is in {finished.log}]")
    if finished.timed_out:
        lines.append(f"[Stopped after {timeout:g} s. If it needs longer, set timeout, up to {MAX_SECONDS}.]")
        return ToolOutput("\n".join(lines), "timed out", failed=True)
    if finished.exit_code:
        lines.append(f"[exit {finished.exit_code}]")
    _, reported, folder = finished.errors.rpartition("\0")
    end = Path(folder.removesuffix("\n")) if reported and folder else start
    if end != start or not os.path.isdir(end):
        lines.append(f"[{_move_to(workspace, end)}]")
    summary = f"exit {finished.exit_code}" if finished.exit_code else ""
    return ToolOutput("\n".join(lines), summary, failed=bool(finished.exit_code))


def _move_to(workspace: Workspace, folder: Path) -> str:
    """Returns what to tell the model."""
    if folder.is_relative_to(workspace.root) and os.path.isdir(folder):
        workspace.cwd = folder
        return f"The shell is now in {folder}"
    workspace.cwd = workspace.root
    fault = "is outside the workspace" if os.path.isdir(folder) else "no longer exists"
    return f"{folder} {fault}, so the shell was reset to {workspace.root}"


class BashArguments(Arguments):
    command: str
    timeout: float = Field(DEFAULT_SECONDS, gt=0, le=MAX_SECONDS, description="Seconds")


class Bash(Tool[BashArguments]):
    name = "bash"
    description = (
        "Run a bash command, with no terminal or input. cd carries over inside the workspace; variables do not. "
        "Prefer the file tools for reading, editing and searching."
    )
    arguments = BashArguments

    def __init__(self, spawner: Spawner) -> None:
        self._spawner = spawner

    def subject(self, args: BashArguments, agent: Agent) -> str:
        return args.command

    def access(self, args: BashArguments, agent: Agent) -> Access:
        return Runs(args.command)

    def runs_alongside(self, args: BashArguments) -> bool:
        return is_read_only(args.command)

    async def run(self, args: BashArguments, call: Running) -> ToolOutput:
        workspace = call.agent.workspace
        log = workspace.output_dir / f"{call.id}.log"
        return await run_command(self._spawner, workspace, args.command, args.timeout, log, call.show_output)


class Shell(Feature):
    def __init__(self, spawner: Spawner) -> None:
        self._bash = Bash(spawner)

    def tools(self, agent: Agent) -> Sequence[AnyTool]:
        return [self._bash]
