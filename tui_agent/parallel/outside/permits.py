"""The user's yes to another agent, which holds for one job or one lane, and for this run."""

import asyncio
import shlex
import shutil
from dataclasses import dataclass

from tui_agent.agent.agent import Agent
from tui_agent.agent.context import Context
from tui_agent.agent.tool import ToolDenied, UserRefused
from tui_agent.parallel.outside.programs import Program, program_named, usable_names
from tui_agent.protocol.decisions import CANCEL, Choice, Option
from tui_agent.protocol.errors import UserError

SANDBOXED = Option("sandboxed", "Start it in the sandbox")
UNCONFINED = Option("unconfined", "Start it with all your rights")
_NO_BUDGET = "A cost that it does not report shows as unknown, and no dollar budget can cover that."


@dataclass(frozen=True, slots=True)
class Permit:
    program: Program
    is_sandboxed: bool


class Permits:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._given: dict[tuple[int | str, Program], Permit] = {}
        self._warned: set[tuple[int | str, Program]] = set()
        self._asking: dict[tuple[int | str, Program], asyncio.Lock] = {}

    def names(self) -> list[str]:
        return usable_names(self._context.settings(), self._context.project.checkout)

    def program(self, name: str, asker: Agent) -> Program:
        """Raises `UserError` if it could not start now, whatever the user said."""
        program = program_named(name, self._context.settings(), self._context.project.checkout)
        if not self._context.project.is_git:
            raise UserError(f"{program.name} works only in a lane, and this is no git repository.")
        if asker.mode == "plan":
            raise UserError(f"{program.name} does not start in plan mode, as nothing could keep it to reading.")
        return program

    def is_given(self, name: str, scope: int | str) -> bool:
        return any((where, program.name) == (scope, name) for where, program in self._given)

    async def obtain(self, name: str, asker: Agent, scope: int | str) -> Permit:
        """`scope` is a job's id or a lane's name. A changed command is asked about anew. Raises `ToolDenied`."""
        key = scope, (program := self.program(name, asker))
        async with self._asking.setdefault(key, asyncio.Lock()):
            if key not in self._given and asker.mode != "bypassPermissions":
                self._given[key] = Permit(program, await self._ask(program, asker, scope) == SANDBOXED)
        if permit := self._given.get(key):
            return permit
        if key not in self._warned:
            self._warned.add(key)
            asker.transcript.notice(f"{program.name} uses its own login. {_NO_BUDGET}")
        return Permit(program, self._context.spawner.sandbox is not None)

    async def _ask(self, program: Program, asker: Agent, scope: int | str) -> Option:
        can_sandbox = shutil.which("bwrap") is not None
        state = "".join(f", {each.rstrip('/')}" for each in program.state)
        paragraphs = (
            f"Runs: {shlex.join([program.command, *program.args])}",
            "It is another program, so tui-agent cannot see or stop what it does without asking. What it does ask "
            "goes by your rules and grants. It uses its own login, and is given none of tui-agent's keys.",
            _NO_BUDGET,
            f"The sandbox lets it write only to its lane{state} and a /tmp of its own, and hides your other keys. "
            "The network stays open, for its model. The landing's check runs what it wrote, and is confined only if "
            "your own commands are."
            if can_sandbox
            else "There is no sandbox to confine it, as that needs bubblewrap on Linux.",
        )
        where = "on this job" if isinstance(scope, int) else f"in the lane {scope}"
        options = (SANDBOXED, UNCONFINED, CANCEL) if can_sandbox else (CANCEL, UNCONFINED)
        question = Choice(f"Let {program.name} work {where}?", "\n\n".join(paragraphs), options)
        if (answer := await asker.services.user.ask(asker, question)) is None:
            raise ToolDenied(f"Denied: the agent {program.name} needs approval, and nobody is here to give it.")
        chosen = next((each for each in options if (answer.choice, answer.text) == ("yes", each.id)), CANCEL)
        if chosen == CANCEL:
            raise UserRefused(f"The user did not want the agent {program.name}.", shown=f"You declined {program.name}.")
        return chosen
