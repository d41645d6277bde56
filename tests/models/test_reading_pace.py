import asyncio

import pytest

from tests.support.scripted_server import Reply
from tui_agent.models import client
from tui_agent.models.client import ReadingPace


@pytest.fixture
async def pauses_after(monkeypatch):
    """Takes events at the given milliseconds of a made-up clock, and returns those that were followed by a pause."""
    loop, turn_loop = asyncio.get_running_loop(), asyncio.sleep

    async def play(times, *, from_socket=True):
        now, paused = 0, []

        async def pause(seconds):
            paused.append(now)
            await turn_loop(0)

        with monkeypatch.context() as patch:
            patch.setattr(loop, "time", lambda: now / 1000)
            patch.setattr(asyncio, "sleep", pause)
            pace = ReadingPace()
            for time in times:
                now = time
                if from_socket:
                    await turn_loop(0)
                await pace.after_event()
        return paused

    return play


async def test_a_trickle_gathers_and_what_has_gathered_is_taken_at_once(pauses_after):
    assert await pauses_after([0, 600, 610, 672, 672, 672, 680]) == [610, 680]


@pytest.mark.parametrize(
    "times", [range(0, 500, 10), range(0, 2000, 50), range(1000)], ids=["short", "far apart", "fast"]
)
async def test_other_replies_are_never_held_up(pauses_after, times):
    assert await pauses_after(times) == []


async def test_a_busy_machine_is_not_taken_for_an_empty_socket(pauses_after):
    assert await pauses_after(range(0, 1000, 10), from_socket=False) == []


async def test_a_paced_reply_arrives_whole_and_in_order(ask, monkeypatch):
    monkeypatch.setattr(client, "_UNPACED_SECONDS", 0)
    text, deltas = " ".join(map(str, range(40))), []
    completion = await ask(Reply(text, chunk=4, delay=0.005), on_delta=deltas.append)
    assert "".join(delta.text for delta in deltas) == completion.message.text == text
