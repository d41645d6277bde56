import asyncio
import threading
from contextlib import closing
from itertools import islice

import pytest

from tests.support import program
from tests.support.clock import ZONE, FakeClock
from tests.support.scripted_server import call, hold
from tui_agent.features.cron import LONGEST_WAIT_SECONDS
from tui_agent.features.cron.clock import full_time, instants
from tui_agent.features.cron.timetable import MAX_SCHEDULES, Timetable
from tui_agent.protocol import events
from tui_agent.protocol.errors import UserError
from tui_agent.store.conversations import Conversations
from tui_agent.store.database import Store


@pytest.fixture
def clock(monkeypatch):
    return FakeClock(monkeypatch)


@pytest.fixture
def scheduled(launch, model, clock):
    async def start(cron="0 8 * * *", **terms):
        session = await launch(allowed_tools=("cron_create",))
        model.script(call("cron_create", cron=cron, prompt="check the build", **terms), "Scheduled.")
        await session.say("schedule it")
        return session

    return start


async def jump(clock, local_time, *sessions):
    """Moves wall time, lets the timers ring, and waits for all that follows."""
    clock.set(local_time)
    clock.ring()
    for session in sessions:
        await session.say("/cron")


def firings(model):
    """Of the last request."""
    return str(model.requests[-1]["messages"]).count("[Scheduled prompt")


def states(session):
    panels = [each.panel for each in session.heard(events.PanelChanged) if each.panel.title == "Schedules"]
    return [row.state for row in panels[-1].rows]


async def test_creating_asks_and_answers_with_three_times(launch, model, clock):
    session = await launch()
    assert not clock.timers
    model.script(call("cron_create", cron="0 8 * * 1-5", prompt="check the build"), "Done.")
    session.submit("go")
    ask = await session.answer("yes")
    assert "check the build" in ask.subject and "Mon 2027-03-01 08:00" in ask.reason
    await session.finished()
    assert all(f"2027-03-0{day} 08:00 CET" in model.last_text() for day in (1, 2, 3))
    assert (states(session), list(clock.timers.values())) == (["08:00"], [LONGEST_WAIT_SECONDS])

    model.script([call("cron_list"), call("cron_delete", id="#1"), call("cron_delete", id=1)], "Done.")
    await session.say("drop it")
    assert [result["is_error"] for result in model.results()] == [False, False, True]
    assert ZONE in model.last_text() and not clock.timers


async def test_a_bad_expression_is_refused_by_field_before_anyone_is_asked(launch, model, clock):
    causes = {"61 * * * *": "Bad minute", "0 0 30 2 *": "Bad day-of-month", "* * * * * *": "has 6", "@daily": "has 1"}
    model.script([call("cron_create", cron=cron, prompt="x") for cron in causes], "Done.")
    await (await launch()).say("go")
    for cause, result in zip(causes.values(), model.results(), strict=True):
        assert result["is_error"] and cause in result["content"]


@pytest.mark.parametrize(("day", "expected"), [("2027-03-28", "03:00 CEST"), ("2027-10-31", "02:30 CEST")])
async def test_it_fires_once_on_a_day_when_the_clocks_change(scheduled, model, clock, day, expected):
    clock.set(f"{day} 00:00")
    session = await scheduled("30 2 * * *")
    model.script("Checked.")
    for _ in range(10):
        clock.time += 1800
        clock.ring()
        await session.say("/cron")
    assert firings(model) == 1 and f"due Sun {day} {expected}." in model.last_text()
    assert "late" not in session.notices


def test_the_repeated_hour_offers_no_time_that_is_past(clock):
    clock.set("2027-10-31 02:10")
    [due] = islice(instants("30 2 * * *", ZONE, clock.time + 3600), 1)
    assert full_time(due, ZONE) == "Mon 2027-11-01 02:30 CET"


async def test_runs_lost_to_sleep_become_one_late_run(scheduled, model, clock):
    session = await scheduled()
    model.script("Checked.")
    await jump(clock, "2027-03-03 08:40", session)
    assert firings(model) == 1 and "runs late" in model.last_text()
    assert "late: it was due Mon 2027-03-01 08:00 CET, in place of 2 more missed runs" in session.notices
    assert states(session) == ["Thu 08:00"]


async def test_a_run_missed_while_closed_reopens_its_own_conversation(scheduled, launch, model, clock):
    first = await scheduled(durable=True)
    await first.quit()
    clock.set("2027-03-01 08:40")
    model.script("Checked.")
    second = await launch()
    [ended] = await second.until(lambda: second.heard(events.TurnEnded))
    assert ended.agent == first.agent != second.agent
    assert firings(model) == 1 and f"/resume {first.agent}" in second.notices


async def test_a_schedule_for_one_run_ends_with_it(scheduled, launch, model, clock):
    first = await scheduled()
    await first.quit()
    clock.set("2027-03-01 08:40")
    second = await launch(resume=first.agent)
    await second.say("/cron")
    assert not second.view.items and firings(model) == 0 and "not durable" in second.notices


async def test_ticks_in_a_long_turn_become_one_prompt_after_it(scheduled, model, clock):
    session, release = await scheduled("* * * * *"), threading.Event()
    model.script([hold(release), call("task_list")], "Finished.", "Checked.")
    session.submit("work")
    await session.until(model.holding.is_set)
    for minute in range(10):
        await jump(clock, f"2027-03-01 08:0{minute}")
        await session.until(lambda: clock.timers)
    assert states(session) == ["waiting"] and "Scheduled prompt" not in session.notices
    release.set()
    await session.finished()
    assert firings(model) == 1 and "Scheduled" not in model.last_text(-2) and "9 more missed" in session.notices


@pytest.mark.parametrize("ending", ["quit", "interrupt", "delete"])
async def test_a_firing_that_has_not_started_is_kept_until_it_runs_or_is_deleted(
    scheduled, launch, model, clock, ending
):
    session = await scheduled(durable=True, recurring=False)
    model.script(hold(threading.Event()), "Checked.")
    session.submit("work")
    await session.until(model.holding.is_set)
    await jump(clock, "2027-03-01 08:00")
    await session.until(lambda: states(session) == ["waiting"])
    if ending == "quit":
        await session.quit()
        session = await launch()
        await session.until(lambda: session.heard(events.TurnEnded))
    else:
        if ending == "delete":
            session.submit("/cron delete 1")
        await session.interrupt()
    assert (firings(model), states(session)) == (ending != "delete", [])


async def test_with_two_apps_open_it_fires_once_in_its_own(scheduled, launch, model, clock):
    owner, other = await scheduled(durable=True), await launch()
    model.script("Checked.")
    clock.timers = dict(reversed(clock.timers.items()))
    await jump(clock, "2027-03-01 08:00", other, owner)
    assert len(model.requests) == 3 and firings(model) == 1
    assert "Scheduled prompt #1" in owner.notices and not other.heard(events.TurnEnded)


async def test_a_scheduled_prompt_has_only_the_ordinary_permissions(scheduled, model, clock, repo):
    session = await scheduled()
    model.script(call("write_file", path="a", content="x"), "Refused.")
    await jump(clock, "2027-03-01 08:00")
    assert (await session.answer("no")).tool == "write_file" and not (repo / "a").exists()


async def test_a_paused_schedule_skips_its_times(scheduled, model, clock):
    session = await scheduled()
    await session.say("/cron")
    await session.say(session.view.items[0].actions[0].command)
    assert session.heard(events.MenuChanged)[-1].menu.items[0].detail.startswith("paused")
    await jump(clock, "2027-03-01 09:00", session)
    await session.say("/cron resume 1")
    assert (firings(model), states(session)) == (0, ["Tue 08:00"])


async def test_a_print_run_leaves_other_conversations_schedules_alone(scheduled, model, clock, repo):
    clock.set("2020-03-01 07:59")
    await (await scheduled(durable=True)).quit()
    model.script(call("cron_create", cron="0 8 * * *", prompt="x"), "Hello.")
    flags = ("-p", "hi", "--allowedTools", "cron_create")
    done = await asyncio.to_thread(program.run, model, repo, *flags, env={"TZ": "Asia/Tokyo"})
    assert (done.returncode, done.stdout.strip(), len(model.requests)) == (0, "Hello.", 4)
    assert "08:00 JST" in model.last_text()


def test_the_number_of_schedules_is_limited(tmp_path, clock):
    with closing(Store(tmp_path)) as store:
        timetable, conversation = Timetable(store, clock), Conversations(store).create()
        with pytest.raises(UserError, match="the limit"):
            for _ in range(MAX_SCHEDULES + 1):
                timetable.add(conversation, "0 8 * * *", "x", recurring=True, durable=True)
        assert len(timetable.all()) == MAX_SCHEDULES


async def test_a_single_run_whose_time_passed_before_the_answer_runs_late_and_not_next_year(launch, model, clock):
    session = await launch()
    model.script(call("cron_create", cron="0 8 1 3 *", prompt="tea", recurring=False), "Set.", "Tea!")
    session.submit("remind me in a minute")
    await session.asked()
    clock.set("2027-03-01 08:05")
    await session.answer("yes")
    await session.finished()
    assert firings(model) == 1 and "late: it was due Mon 2027-03-01 08:00" in session.notices


async def test_a_conversation_that_a_schedule_reopens_gains_no_permissions_from_this_run(
    scheduled, launch, model, clock, repo
):
    await (await scheduled(durable=True)).quit()
    clock.set("2027-03-01 08:40")
    model.script(call("write_file", path="a", content="x"), "Written.")
    second = await launch(mode="bypassPermissions")
    await second.until(lambda: second.decisions or second.heard(events.TurnEnded))
    assert second.decisions and not (repo / "a").exists()


async def test_each_run_in_a_conversation_that_is_off_screen_is_announced(scheduled, model, clock):
    session = await scheduled()
    await session.say("/clear")
    model.script("Checked.", "Checked.")
    for day in (1, 2):
        await jump(clock, f"2027-03-0{day} 08:00")
        await session.until(lambda day=day: len(session.heard(events.TurnEnded)) == 1 + day)
    assert session.notices.count("A schedule is running") == 2
