import asyncio
import errno
import os
import shutil

import psutil
import pytest

from tests.parallel.site import script, write
from tests.support.sshd import SSHD, sshd
from tests.support.waiting import until
from tui_agent.parallel.landing.outcomes import CheckFailed, Held, Landed
from tui_agent.parallel.runners import attempt
from tui_agent.parallel.runners.link import Records
from tui_agent.system.watchdog import is_alive


def hanging(site):
    """A check that starts a child and waits, and what gives the child once it is there."""
    note = site.scratch / "child"

    async def child():
        return psutil.Process(int(await until(lambda: note.exists() and note.read_text().strip())))

    return f"(trap '' TERM; exec sleep 600) & echo $! >{note}; wait", child


async def test_a_commit_is_checked_elsewhere_and_the_record_says_where(site, worker):
    worker.use("cat new; git rev-parse HEAD; pwd; test $TUI_AGENT_LANE = fern && test ! -e bad")
    lane, shown = await site.lane(files={"new": "hello\n", "bad": ""}), []
    failed = await site.land()
    assert isinstance(failed, CheckFailed) and (failed.check.exit_code, failed.base_fails) == (1, False)
    write(lane, {"bad": None})
    landed = await site.land(progress=lambda each: shown.append(each.output))
    assert landed.check.output.startswith(f"hello\n{site.git('rev-parse', 'main')}\n{worker.tmp}/")
    assert landed.check.where == f"the runner reach ({os.uname().nodename})" and "hello" in "".join(shown)
    assert site.lanes.landings()[0].check.where == site.lanes.checks(lane_id=landed.lane_id)[0].run.where
    assert not os.listdir(worker.tmp)


async def test_a_lost_check_is_tried_twice_more_and_then_held_with_the_reason(site, worker):
    worker.use(f"touch {site.scratch}/ran", before="echo 'no node is up' >&2; [ $n = 6 ] || exit 0")
    await site.lane(files={"new": ""})
    held = await site.land()
    assert isinstance(held, Held) and "no node is up" in held.why and "3 tries" in held.why and worker.calls == 3
    assert not (site.scratch / "ran").exists() and not site.lanes.checks(lane_id=site.lanes.get("fern").id)
    assert (await site.land()).check.where.endswith("after 2 lost runs")


async def test_a_lost_check_of_the_base_blames_nobody(site, worker):
    worker.use("echo broken; false", before="[ $n = 1 ] || exit 0")
    await site.lane(files={"new": ""})
    held = await site.land()
    assert isinstance(held, Held) and all(words in held.why for words in ("exited 1", "no verdict", "broken"))


async def test_half_a_record_a_stuck_worker_and_a_full_disk_hold_the_landing(site, worker, monkeypatch):
    monkeypatch.setattr("tui_agent.parallel.runners.runner.RETRY_SECONDS", ())
    await site.lane()
    worker.use(run='"$@" | grep --line-buffered -av " exit "')
    assert "did not arrive" in (await site.lander.check_work("fern")).why

    monkeypatch.setattr(attempt, "_SHIPPING_SECONDS", 0)
    script(worker.folder / "stuck/git", "exec sleep 600")
    worker.use(before="PATH=$PWD/stuck:$PATH")
    assert "is stuck" in (await site.lander.check_work("fern")).why

    def fill_the_disk(*arguments):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(attempt, "Shipment", fill_the_disk)
    worker.use()
    assert "No space left" in (await site.lander.check_work("fern")).why


@pytest.mark.parametrize("ending", ["kill -9 $PPID", "kill $PPID; exit 1"])
async def test_no_output_and_no_dying_worker_is_a_verdict(site, worker, monkeypatch, ending):
    monkeypatch.setattr("tui_agent.parallel.runners.runner.RETRY_SECONDS", ())
    # It tries every word that it can see as the mark of a closing record.
    seen = "{ env; cat ../* /proc/$PPID/cmdline /proc/$PPID/environ; } 2>&1 | tr -c '@a-z0-9' '\\n' | sort -u"
    forge = f'for m in $({seen}); do printf "$m exit 0\\n$m head $head\\n$m done\\n"; done'
    worker.use(f"head=$(git rev-parse HEAD); {forge}; {ending}")
    await site.lane(files={"new": ""})
    assert isinstance(await site.land(), Held) and site.subjects() == ["Start"]
    await until(lambda: not os.listdir(worker.tmp))


async def test_a_silent_link_is_given_up_at_both_ends(site, worker, monkeypatch):
    monkeypatch.setattr("tui_agent.parallel.runners.runner.RETRY_SECONDS", ())
    check, child = hanging(site)
    # The worker is out of the app's reach, and its input never ends.
    far = "mkfifo i o; cat o & echo $! $$ >relays; exec 4<>i; env -i PATH=$PATH HOME=$HOME TMPDIR=$TMPDIR "
    far += "perl -MPOSIX -e 'fork or do { setsid; exec qw(sh) }' <i >o; exec cat >i"
    worker.use(check, run=far, silenceSeconds=3)
    await site.lane(files={"new": ""})
    landing = asyncio.create_task(site.land())
    await asyncio.wait([landing, started := asyncio.create_task(child())], return_when="FIRST_COMPLETED")
    for relay in (worker.folder / "relays").read_text().split() if started.done() else ():
        psutil.Process(int(relay)).suspend()
    assert isinstance(await landing, Held) and site.subjects() == ["Start"]
    await until(lambda: not (started.done() and is_alive(started.result())) and not os.listdir(worker.tmp))
    started.cancel()


async def test_the_deadline_stops_the_check_but_leaves_out_the_queue(site, worker):
    worker.use("trap '' TERM; sleep 600", before="sleep 1.5")
    site.configure(check_timeout=1)
    await site.lane()
    run = await site.lander.check_work("fern")
    assert run.fault == "It was stopped after 1 s." and run.seconds >= 1 and worker.calls == 1
    worker.use(before="echo 'waiting for a node' >&2; sleep 600", queueTimeout=0.2)
    assert "had not started after 0.2 s" in (await site.lander.check_work("fern")).why


async def test_a_check_that_changes_its_files_or_a_broken_set_up_does_not_pass(site, worker):
    await site.lane(files={"new": ""})
    worker.use("echo more >>a.txt")
    assert (await site.lander.check_work("fern")).fault.startswith("a.txt changed while")
    worker.use("git -c user.name=x -c user.email=x@example.com commit -q --allow-empty -m x")
    assert (await site.lander.check_work("fern")).fault.startswith("HEAD moved")
    worker.use(setup="echo no such package; exit 3")
    trial = await site.lander.trial("main", "true")
    assert (trial.verdict, trial.run.exit_code, trial.run.output) == ("cannot start", 3, "no such package\n")


async def test_a_worker_needs_neither_bash_nor_setsid(site, worker):
    (tools := worker.folder / "tools").mkdir()
    for name in ["sh", "git", "env", "cat", "grep", "head", "tail", "ls", "mkdir", "rm", "sleep", "uname", "find"]:
        (tools / name).symlink_to(shutil.which(name))
    check, _ = hanging(site)
    worker.use(check.replace("; wait", "; cat a.txt"), before=f"PATH={tools}")
    await site.lane()
    run = await site.lander.check_work("fern")
    assert run.passed and run.output == "a\n"
    if os.path.exists("/proc/self/environ"):
        pid = int((site.scratch / "child").read_text())
        await until(lambda: not psutil.pid_exists(pid) or not is_alive(psutil.Process(pid)))


async def test_a_worker_keeps_its_stderr_open_or_a_pod_would_lose_its_input(site, worker):
    worker.use(f"test ! -e {worker.folder}/closed", run='{ "$@" 2>&1 >&5 5>&- | { cat; : >closed; }; } 5>&1')
    await site.lane()
    assert (await site.lander.check_work("fern")).passed


async def test_each_commit_of_a_batch_is_checked_side_by_side(site, worker):
    met = site.scratch / "met"
    met.mkdir()
    worker.use(f"touch {met}/$TUI_AGENT_LANE; until [ $(ls {met} | wc -l) = 3 ]; do sleep 0.05; done")
    site.configure(check_each=True, checks_at_once=8)
    for name in "pqr":
        await site.lane(name, {name: ""})
    steps = []
    landed = await asyncio.gather(site.land("p", progress=lambda each: steps.append(each.step)), *map(site.land, "qr"))
    assert steps[steps.index("forward") - 1] == "wait"
    assert [each.checked_with for each in landed] == site.git("rev-list", "--reverse", "main").split()[1:]


@pytest.mark.skipif(not SSHD.exists(), reason="needs OpenSSH's server")
async def test_over_ssh_a_connection_is_reused_and_a_cancel_or_a_kill_leaves_nothing(site):
    with sshd(far := site.scratch / "far") as runner:
        site.configure(runner=runner, check="""test "$(cat 'it'"'"'s $HOME')" = here && test -n "$SSH_CONNECTION" """)
        await site.lane(files={"it's $HOME": "here"})
        assert (await site.lander.check_work("fern")).passed and isinstance(await site.land(), Landed)
        assert (far / "log").read_text().count("Accepted publickey") == 1

        check, child = hanging(site)
        site.configure(check=check)
        checking = asyncio.create_task(site.lander.check_work("fern"))
        first = await child()
        checking.cancel()
        await asyncio.wait([checking])
        await until(lambda: not is_alive(first) and not os.listdir(far / "tmp"))

        (site.scratch / "child").unlink()
        app = await site.elsewhere(["fern"], verb="check_work")
        second = await child()
        app.kill()
        await app.wait()
        await until(lambda: not is_alive(second) and not os.listdir(far / "tmp"))


@pytest.mark.parametrize("size", [1, 3, 1_000])
def test_records_are_found_in_any_pieces(size):
    records, output, stream = [], bytearray(), b"a@@@m alive\nb@@\n@@m exit 0\r\n@@mm done\n"
    reader = Records("@@m", lambda *record: records.append(record), output.extend)
    for start in range(0, len(stream), size):
        reader.add(stream[start : start + size])
    assert (records, output) == ([("alive", ""), ("exit", "0")], b"a@b@@\n@@mm done\n")
