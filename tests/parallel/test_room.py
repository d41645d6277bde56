"""A short run of `benchmarks/room.py`. It forks and lowers the product's limits, so it gets a process of its own."""

import subprocess
from pathlib import Path

import pytest

from tests.support.warm_start import WARM_START


def room(*arguments):
    command = [*WARM_START.python(), "-m", "benchmarks.room", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_with_a_user_in_the_room_nothing_is_lost_and_only_a_lanes_own_checked_work_lands():
    ran = room("--sequences", "8")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "commits landed after a rewrite" in ran.stdout and "kills" in ran.stdout


@pytest.mark.parametrize(
    ("safeguard", "sequence", "fault"),
    [
        ("only-copy", "1 00000000 00000000", "nothing lost: destroyed"),
        ("rewritten-base", "0 00000000 00000000", "own change: it brings"),
    ],
)
def test_the_room_notices_a_safeguard_that_is_taken_out(safeguard, sequence, fault):
    assert fault in room("--without", safeguard, "--replay", *sequence.split()).stderr


def test_a_lane_keeps_a_copy_of_a_landing_that_the_user_reset_away():
    assert room("--replay", "2013.46", "cbda47b2", "cbda47b2", "2d094846").returncode == 0
