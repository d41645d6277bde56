"""Checkpoints around each turn, and `/undo` and `/redo`."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from tui_agent.agent.agent import Agent
from tui_agent.agent.context import Context
from tui_agent.agent.ending import TurnStopped
from tui_agent.agent.feature import Command, Feature, PendingCall
from tui_agent.features.undo import wording
from tui_agent.features.undo.checkpoints import Checkpoints
from tui_agent.features.undo.plan import Doubt, Plan
from tui_agent.features.undo.recorder import Recorder, Recording
from tui_agent.features.undo.steps import Direction, Step
from tui_agent.protocol.access import Bookkeeping, Edits, Fetches, Lands, Reads, Runs, StartsAgents
from tui_agent.protocol.decisions import CANCEL
from tui_agent.protocol.diffs import Diff
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.events import Toast
from tui_agent.protocol.menus import CommandInfo
from tui_agent.system.threads import in_thread

LABEL_CHARS = 60


class Undo(Feature):
    hears_outside_agents = True

    def __init__(self, context: Context) -> None:
        self._state_dir = context.state_dir
        self._host = context.host
        self._answers = context.saved_answers
        self._recorders: dict[Path, Recorder] = {}
        self._used_by: dict[str, set[Recorder]] = defaultdict(set)
        self._recordings: dict[str, Recording] = {}
        self._in_turn: set[str] = set()

    def commands(self) -> Sequence[Command]:
        undo = CommandInfo("undo", "Revert the last turn's changes to files")
        redo = CommandInfo("redo", "Bring back what /undo reverted")
        return [
            Command(undo, partial(self._command, "undo"), takes_turn=True),
            Command(redo, partial(self._command, "redo"), takes_turn=True),
        ]

    async def on_turn_start(self, agent: Agent) -> None:
        self._end(agent)
        self._in_turn.add(agent.id)
        self._recorder(agent).warm_up(agent)

    async def on_prompt(self, agent: Agent, text: str) -> None:
        # A prompt that joins a running turn is a point to rewind to as well.
        self._end(agent)

    async def before_round(self, agent: Agent) -> None:
        if recording := self._recordings.get(agent.id):
            recording.pause()

    async def veto_stop(self, agent: Agent, answer: str) -> str | None:
        # What a stop hook writes, such as a formatter's work, belongs to the turn.
        if recording := self._recordings.get(agent.id):
            recording.resume()
        return None

    async def before_tool(self, agent: Agent, pending: PendingCall) -> None:
        if not _may_change(pending):
            return
        owner = _owner(agent)
        recording = self._recordings.get(owner.id)
        if not recording or recording.root != owner.workspace.root or owner.id not in self._in_turn:
            self._end(owner)
            step = self._step(owner, pending)
            recording = self._recordings[owner.id] = Recording(self._recorder(owner), owner, step, self._answers)
        if owner.id not in self._in_turn and (errand := asyncio.current_task()):
            # The user's own command has no turn to end, and skips `after_tool` when it is denied or interrupted.
            errand.add_done_callback(lambda _: self._end(owner))
        recording.resume()
        if not recording.begun.done():
            activity = agent.status.activity
            agent.report(activity="Saving a checkpoint")
            await asyncio.shield(recording.begun)
            agent.report(activity=activity)
        if not isinstance(pending.access, Edits):
            command = pending.access.command if isinstance(pending.access, Runs) else ""
            await recording.note_sources(command, agent.workspace.cwd)

    async def on_turn_end(self, agent: Agent) -> None:
        self._in_turn.discard(agent.id)
        self._end(agent)

    async def on_close(self, agent: Agent) -> None:
        await self.on_turn_end(agent)
        if agent.id == agent.conversation:
            for recorder in self._used_by.pop(agent.conversation, ()):
                recorder.stop_warming()
                await recorder.settled()

    async def changed_since(self, agent: Agent, prompt: int) -> list[str]:
        """The files that a rewind to that history entry would put back."""
        recorder = self._recorder(agent)
        return list(await recorder.run(lambda: recorder.checkpoints.changed_since(agent.id, prompt, rescan=True)))

    async def diff_since(self, agent: Agent, prompt: int, *, rescan: bool) -> tuple[Diff, int]:
        """With the number of files that it has no room for."""
        recorder = self._recorder(agent)
        checkpoints = recorder.checkpoints
        changes = await recorder.run(lambda: checkpoints.changed_since(agent.id, prompt, rescan=rescan))
        return await in_thread(checkpoints.compare, changes)

    async def as_step(self, agent: Agent, label: str, write: Callable[[], None]) -> None:
        """Makes a change of the user's own, which /undo can take back."""
        recorder = self._recorder(agent)
        step = Step(secrets.token_hex(8), label, agent.id, max(agent.transcript.prompts(), default=0))

        def record() -> None:
            recorder.checkpoints.begin(step)
            try:
                write()
            finally:
                recorder.checkpoints.beat(step)
                recorder.checkpoints.finish(step)

        await recorder.run(record)

    def rewind_files(self, agent: Agent, prompt: int, forget: Callable[[], None] | None) -> None:
        """Starts undoing what the agent did from that history entry on.

        `forget` rewinds the conversation too. It is called after the files, and not if the user cancels.
        """

        async def rewind() -> None:
            recorder = self._recorder(agent)
            ids, some_are_gone = await recorder.run(lambda: recorder.checkpoints.since(agent.id, prompt))
            if some_are_gone:
                raise UserError("The checkpoints no longer reach back to that prompt. Pick a later one, or use /undo.")
            await recorder.run(lambda: recorder.checkpoints.expect_intact(ids))
            answers: dict[str, bool] = {}
            plans = []
            for id in ids:
                plans.append(await self._reverse(agent, "undo", answers, id))
                if plans[-1].failures:
                    raise UserError(
                        "The rewind stopped at files that could not be put back. The conversation is as it was."
                    )
            if forget:
                forget()
                # The reports have just been hidden along with the turns.
                for plan in plans:
                    _show_report(agent, plan)
            agent.emit(Toast("Went back. /redo brings the files back." if plans else "No file changes to revert."))

        self._host.run_between_turns(agent, "/rewind", rewind)

    async def _command(self, direction: Direction, agent: Agent, arguments: str) -> None:
        if arguments:
            raise UserError(f"/{direction} takes no argument. Repeat it to go further, or use /rewind.")
        await self._reverse(agent, direction, {})

    async def _reverse(
        self, agent: Agent, direction: Direction, answers: dict[str, bool], id: str | None = None
    ) -> Plan:
        recorder = self._recorder(agent)
        while True:
            attempt = recorder.run(partial(recorder.checkpoints.reverse, direction, answers, id))
            try:
                plan = await asyncio.shield(attempt)
            except asyncio.CancelledError:
                # Esc cannot stop the writes halfway, so they must still be told of.
                attempt.add_done_callback(lambda done: None if done.exception() else _tell(agent, done.result()))
                raise
            _tell(agent, plan)
            if not plan.questions:
                return plan
            id = plan.step.id
            for doubt, paths in plan.questions.items():
                answers.update(await _ask(agent, plan, doubt, paths))

    def _recorder(self, agent: Agent) -> Recorder:
        root = agent.workspace.root
        if root not in self._recorders:
            self._recorders[root] = Recorder(Checkpoints(self._state_dir, root))
        self._used_by[agent.conversation].add(self._recorders[root])
        return self._recorders[root]

    def _step(self, agent: Agent, pending: PendingCall) -> Step:
        prompts = agent.transcript.prompts()
        latest = max(prompts, default=0)
        if agent.id in self._in_turn:
            label = prompts[latest].text if prompts else f"a turn of {agent.profile.name}"
        else:
            label = f"!{pending.input.get('command', pending.tool)}"
        label = " ".join(label[: 4 * LABEL_CHARS].split())
        label = label if len(label) <= LABEL_CHARS else label[: LABEL_CHARS - 1] + "…"
        return Step(secrets.token_hex(8), label, agent.id, latest)

    def _end(self, agent: Agent) -> None:
        if recording := self._recordings.pop(agent.id, None):
            recording.end()


def _show_report(agent: Agent, plan: Plan) -> None:
    agent.transcript.notice(wording.report(plan), "warning" if plan.left or plan.failures else "info")


def _tell(agent: Agent, plan: Plan) -> None:
    if not plan.questions:
        _show_report(agent, plan)
        if plan.writes:
            agent.inbox.remind(wording.reminder(plan))


async def _ask(agent: Agent, plan: Plan, doubt: Doubt, paths: Sequence[str]) -> dict[str, bool]:
    """Whether to overwrite each path."""
    answer = await agent.services.user.ask(agent, wording.question(plan, doubt, paths))
    if answer is None:
        return dict.fromkeys(paths, False)
    if answer.choice == "no" or answer.text == CANCEL.id:
        raise TurnStopped(f"Cancelled. “{plan.step.label}” was left as it is.", "interrupted")
    if answer.text == wording.EACH:
        return {path: (await _ask(agent, plan, doubt, [path]))[path] for path in paths}
    return dict.fromkeys(paths, answer.text == wording.OVERWRITE)


def _owner(agent: Agent) -> Agent:
    """A subagent's work in its parent's root is part of the parent's turn."""
    return agent.owner if agent.owner.workspace.root == agent.workspace.root else agent


def _may_change(pending: PendingCall) -> bool:
    match pending.access:
        case Bookkeeping() | Reads() | Fetches() | Lands() | StartsAgents():
            return False
        case Runs():
            return pending.is_changing_command
    return True
