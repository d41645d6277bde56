"""`tui-agent land NAME`. Running it is the approval, so it asks nothing; the check must still pass."""

import asyncio
import json
import os
import sys

from tui_agent.config.entries import describe
from tui_agent.config.environment import take_environment
from tui_agent.config.settings import Settings
from tui_agent.features.sandbox import open_sandbox, read_policy
from tui_agent.frontends.subcommands import Invoked
from tui_agent.frontends.subcommands.lanes import opened
from tui_agent.parallel.finish import UNTRUSTED_CHECK, Finisher
from tui_agent.parallel.landing.outcomes import Landed, NothingToLand, Progress
from tui_agent.parallel.lanes import messages
from tui_agent.parallel.lanes.conversations import titles_in
from tui_agent.parallel.lanes.registry import Lanes
from tui_agent.parallel.tasks.board import Board
from tui_agent.parallel.terms import TeamJob
from tui_agent.protocol.errors import UserError
from tui_agent.system.spawner import Spawner
from tui_agent.system.text import plain


def run(invoked: Invoked) -> int:
    take_environment()  # The check must not inherit the model's keys.
    return asyncio.run(_land(invoked, invoked.words[0]))


def prepare_to_check(invoked: Invoked, lanes: Lanes, settings: Settings, spawner: Spawner, job: TeamJob | None) -> None:
    if settings.withheld:
        left_out = "; ".join(describe(settings.withheld, invoked.project.checkout))
        _say(f"This folder is not trusted (see --trust). Left out: {left_out}")
    policy = read_policy(invoked.options, lanes.project, settings, [job.terms] if job else [])
    spawner.sandbox = open_sandbox(policy, lanes.project, invoked.state_dir)
    # Started inside the lane, this process would itself keep it from being removed.
    os.chdir(lanes.project.root)


async def _land(invoked: Invoked, name: str) -> int:
    store, board = invoked.store, Board(invoked.store)
    async with opened(invoked) as (lanes, settings, spawner):
        lane = lanes.get(name)
        finisher = Finisher(lanes, board, store)
        job = finisher.job_of(lane)
        check = finisher.check_for(None if invoked.options.check else job)
        # Going on would land unchecked what the project wants checked.
        if check is None and settings.withholds("lanes.check"):
            raise UserError(UNTRUSTED_CHECK)
        prepare_to_check(invoked, lanes, settings, spawner, job)
        message = await finisher.message_for(lane, titles_in(store, lane.path))
        finished = await finisher.finish(lane, message, check=check, progress=show_step)
    outcome, words = finished.outcome, finished.told(name)
    commit = outcome.commit if isinstance(outcome, Landed) else None
    result = {"lane": name, "outcome": messages.summary_of(outcome), "commit": commit, "message": words}
    print(json.dumps(result, indent=2) if invoked.as_json else plain(words))
    return 0 if isinstance(outcome, Landed | NothingToLand) else 1


def show_step(progress: Progress) -> None:
    if not progress.output:
        _say(f"{messages.STEPS[progress.step]}…")


def _say(text: str) -> None:
    print(plain(text), file=sys.stderr)
