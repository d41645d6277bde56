"""A job's terms: where they come from, how long they hold, and what they keep out."""

import threading

import pytest

from tests.features.test_sandbox import needs_sandbox
from tests.support.program import run
from tests.support.scripted_server import call, hold
from tests.support.teamwork import by_speaker, commit, done, git, heard_by, spawn, speaker, team_settings
from tui_agent.parallel.team.terms_dialog import BadTerm, read_limits, spoken_limits
from tui_agent.parallel.terms import Limits
from tui_agent.protocol import events

BYPASS = {"mode": "bypassPermissions"}


def create(subject):
    return call("task_create", subject=subject)


def write(path, content="x"):
    return call("write_file", path=path, content=content)


def texts_of(ask):
    return {term.name: term.text for term in ask.terms}


async def status_of(session, task):
    await session.say(f"/tasks show {task}")
    return session.view.text.partition("]")[0].rpartition("[")[2]


@pytest.mark.parametrize("ignored", [".env\n", ""])
async def test_one_yes_finds_the_check_copies_env_and_takes_the_proposed_budget(launch, model, repo, ignored):
    commit(repo, **{"Makefile": "test:\n\ttest -e .env\n", ".gitignore": ignored})
    (repo / ".env").write_text("A=1\n")
    lead = [[create("a"), spawn("wren", terms={"budget": "$10"})]]
    by_speaker(model, lead=lead, wren=[write("a"), call("run_check"), call("bash", command="make test"), done(1)])
    session = await launch()
    session.submit("at most $10")
    texts = texts_of(await session.accept())
    await session.finished()
    assert (texts["check"], texts["copy"], texts["budget"]) == ("make test", "/.env", "$10")
    assert len(session.heard(events.DecisionAsked)) == 1 and (repo / "a").exists()
    assert ".env" not in git(repo, "ls-files")
    assert "Keep this window open" in session.notices, "This engine has no socket, so the ticked term cannot hold."
    assert "safe to leave" in session.notices and "`make test` passed" in heard_by(model, "wren")


async def test_it_is_not_called_safe_to_leave_if_the_commands_lack_a_check_that_you_typed(launch, model, repo):
    commit(repo, Makefile="test:\n\ttrue\nother:\n\ttrue\n")
    by_speaker(model, lead=[[create("a"), spawn("wren")]], wren=[hold(threading.Event())])
    session = await launch()
    session.submit("go")
    await session.accept(check="make other")
    await session.until(lambda: "Trial run" in session.notices, "the trial run")
    assert "will ask you before they run it" in session.notices and "safe to leave" not in session.notices


async def test_where_the_dialog_is_skipped_only_flags_and_settings_count(launch, model, repo):
    commit(repo, Makefile="test:\n\ttouch ../found\n")
    proposed = {"check": "false", "base": "elsewhere", "setup": "exit 1"}
    by_speaker(model, lead=[[create("a"), spawn("wren", terms=proposed)]], wren=[write("a"), done(1)])
    session = await launch(**BYPASS)
    await session.say("go")
    assert (repo / "a").exists() and "unchecked" in session.notices and "elsewhere" not in git(repo, "branch")


async def test_the_flags_give_a_new_base_and_a_set_up_and_the_checkout_is_left_alone(launch, model, repo):
    commit(repo, **{".gitignore": "made\n"})
    by_speaker(model, lead=[[create("a"), spawn("wren")]], wren=[write("a"), done(1)])
    session = await launch(**BYPASS, base="team/next", setup="touch made", check="test -e made")
    await session.say("go")
    assert git(repo, "log", "-1", "--format=%s", "team/next") == "a" and not (repo / "a").exists()


async def test_the_check_still_runs_when_each_landing_asks(launch, model, repo):
    by_speaker(model, lead=[[create("a"), spawn("wren")]], wren=[write("a"), done(1)])
    session = await launch()
    session.submit("go")
    await session.accept(check="test -e list", landing="ask")
    assert "`test -e list` passed" in (await session.answer("yes")).check


@pytest.mark.parametrize(("term", "text"), [("base", "a..b"), ("base", "-x"), ("base", " "), ("budget", "2,50")])
async def test_a_bad_term_is_pointed_out_and_nothing_starts(launch, model, term, text):
    by_speaker(model, lead=[spawn("wren")])
    session = await launch()
    session.submit("go")
    await session.accept(**{term: text})
    assert [(each.name, each.text) for each in (await session.asked()).ask.terms if each.error] == [(term, text)]
    assert {speaker(body) for body in model.requests} == {"lead"}


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("", Limits()),
        ("10", Limits(10)),
        ("$ 1,250.50", Limits(1250.5)),
        ("5 USD, 3M Tokens and 500 rounds", Limits(5, 3_000_000, 500)),
    ],
)
def test_a_budget_is_read_as_people_write_it(text, limits):
    assert read_limits(text) == limits == read_limits(spoken_limits(limits))


@pytest.mark.parametrize("text", ["0", "-3", "ten", "1.2.3", "0.5 rounds", "9" * 400, "€5"])
def test_a_budget_that_is_unclear_is_refused(text):
    with pytest.raises(BadTerm):
        read_limits(text)


async def test_a_check_that_cannot_start_pauses_the_team_until_it_is_mended(launch, model, repo):
    mended = threading.Event()
    by_speaker(model, lead=[[create("a"), spawn("wren")]], wren=[[hold(mended), write("a")], done(1)])
    session = await launch()
    session.submit("go")
    await session.accept(check="no-such-runner -q")
    assert [term.name for term in (await session.answer("no")).terms if term.error] == ["check"]
    mended.set()
    await session.until(lambda: any("Paused" in each.activity for each in session.statuses.values()))
    session.submit("/team terms")
    await session.accept(check="test -e list")
    await session.finished()
    assert "test -e list passed" in session.notices and (repo / "a").exists()


async def test_a_base_that_fails_its_check_is_a_normal_job(launch, model, repo):
    by_speaker(model, lead=[[create("a"), spawn("wren")]], wren=[write("a"), done(1)])
    session = await launch()
    session.submit("go")
    await session.accept(check="test -e a")
    await session.finished()
    assert len(session.heard(events.DecisionAsked)) == 1 and (repo / "a").exists()
    await session.until(lambda: session.heard(events.TeamChanged)[-1].summary.trial == "passed")


async def test_after_the_report_nobody_claims_and_a_new_job_asks_anew(launch, model, repo):
    by_speaker(model, lead=[[create("a"), spawn("wren")]], wren=[write("a"), done(1)])
    session = await launch(check="true")
    session.submit("go")
    await session.accept()
    await session.finished()
    await session.say("/tasks add Someday")
    assert await status_of(session, 2) == "pending"

    by_speaker(model, lead=[call("send_message", to="wren", content="One thing")], wren=[write("extra")])
    session.submit("mail it")
    assert (await session.answer("no")).tool == "write_file"
    await session.finished()

    await session.say("/tasks cancel 2")
    by_speaker(model, lead=[create("b")], wren=[write("b"), done(3)])
    session.submit("one more")
    assert (await session.asked()).ask.title == "Start this team?" and not (repo / "b").exists()
    await session.accept()
    await session.finished()
    assert (repo / "b").exists()


async def test_a_job_with_no_task_ends_when_its_teammates_go_offline(launch, model, repo):
    team_settings(team={"idleMinutes": 0.0001})
    by_speaker(model, lead=[spawn("wren")])
    session = await launch(check="true")
    session.submit("go")
    await session.accept()
    await session.finished()
    await session.until(lambda: len(session.engine.host.agents()) == 1)
    by_speaker(model, lead=[call("send_message", to="wren", content="One thing")], wren=[write("extra")])
    session.submit("mail it")
    assert (await session.answer("no")).tool == "write_file"
    await session.finished()


async def test_a_second_app_leaves_the_tasks_of_a_running_job_alone(launch, model, repo):
    go_on = threading.Event()
    wren = [[hold(go_on), done(1)], "Done.", done(2)]
    by_speaker(model, lead=[[create("a"), create("b"), spawn("wren")], "Ok.", spawn("moth")], wren=wren)
    first = await launch(**BYPASS, check="true")
    first.submit("go")
    await first.until(lambda: model.holding.is_set() and first.heard(events.TurnEnded))
    second = await launch(**BYPASS)
    await second.say("go")
    assert "is yours" not in heard_by(model, "moth") and await status_of(second, 2) == "pending"
    go_on.set()
    await first.finished()
    assert "2 tasks done, 0 not" in first.notices


async def test_a_failed_task_keeps_its_check_and_its_message_after_the_job(launch, model, repo):
    wren = [write("a"), call("task_update", task_id=1, status="failed", message="feat: add a", note="Stuck.")]
    by_speaker(model, lead=[[create("a"), spawn("wren")]], wren=wren)
    session = await launch(**BYPASS, check="test ! -e a || test -e b")
    await session.say("go")
    await session.quit()
    assert run(model, repo, "land", "task-1").returncode == 1
    commit(repo, b="")
    assert run(model, repo, "land", "task-1").returncode == 0
    assert git(repo, "log", "-1", "--format=%B") == "feat: add a\n\nTask: #1"
    assert "[completed]" in run(model, repo, "tasks").stdout


async def test_raising_the_budget_brings_back_those_that_it_stopped(launch, model, repo):
    by_speaker(model, lead=[[create("a"), spawn("wren")]], wren=[write("a"), done(1)])
    session = await launch(check="true")
    session.submit("go")
    await session.accept(budget="1 round")
    await session.finished()
    assert "the team's budget of 1 rounds" in session.notices and not (repo / "a").exists()
    session.submit("/team terms")
    await session.accept(budget="")
    await session.finished()
    assert (repo / "a").exists()


async def test_a_check_that_an_untrusted_folder_sets_holds_the_landing(launch, model, repo):
    (repo / ".tui-agent").mkdir()
    commit(repo, **{".tui-agent/settings.json": '{"lanes": {"check": "false"}}'})
    by_speaker(model, lead=[[create("a"), spawn("wren")]], wren=[write("a"), done(1)])
    session = await launch(**BYPASS, headless=True)
    await session.say("go")
    assert "is not trusted" in heard_by(model, "wren") and not (repo / "a").exists()


async def test_run_check_is_gated_as_its_command_is(launch, model):
    team_settings(permissions={"deny": ["Bash(make *)"]})
    by_speaker(model, lead=[[create("a"), spawn("wren")]], wren=[call("run_check")])
    await (await launch(**BYPASS, headless=True, check="make test")).say("go")
    assert "Denied" in heard_by(model, "wren")


@needs_sandbox
async def test_the_sandbox_allows_all_commands_for_as_long_as_the_job_runs(launch, model, repo):
    command = call("bash", command=f"sh -c 'touch a; touch $0/escaped' {repo.parent}")
    by_speaker(model, lead=[[create("a"), spawn("wren")]], wren=[command, done(1)])
    session = await launch(check="true")
    session.submit("go")
    await session.accept(sandbox=True)
    await session.finished()
    assert len(session.heard(events.DecisionAsked)) == 1 and (repo / "a").exists()
    assert not (repo.parent / "escaped").exists() and not session.status.sandboxed


@needs_sandbox
async def test_a_sandboxed_jobs_lane_is_checked_in_the_sandbox_after_the_job(launch, model, repo):
    wren = [write("a"), call("task_update", task_id=1, status="failed", note="Stuck.")]
    by_speaker(model, lead=[[create("a"), spawn("wren")]], wren=wren)
    session = await launch(check=f"touch {repo.parent}/escaped; true")
    session.submit("go")
    await session.accept(sandbox=True)
    await session.finished()
    await session.quit()
    later = await launch(**BYPASS)
    await later.say("/land task-1")
    assert (repo / "a").exists() and not (repo.parent / "escaped").exists() and not later.status.sandboxed


async def test_terms_that_are_proposed_for_a_running_job_are_not_dropped_in_silence(launch, model):
    by_speaker(model, lead=[spawn("wren", terms={"budget": 5}), spawn("moth", terms={"budget": 1})])
    await (await launch(**BYPASS)).say("go")
    assert heard_by(model, "lead").count("The running job keeps its terms") == 1


def test_a_task_whose_edits_were_all_denied_fails_the_run_and_one_that_needed_none_does_not(model, repo):
    lead = [[create("Write"), create("Look"), spawn("wren")]]
    by_speaker(model, lead=lead, wren=[write("a"), done(1), "Over.", call("bash", command="cat .env"), done(2)])
    ran = run(model, repo, "-p", "go", "--landing", "auto", "--allowedTools", "spawn_teammate")
    assert ran.returncode == 1 and "did not finish #1." in ran.stderr
    report = heard_by(model, "lead")
    assert "✗ #1 Write: failed. Edits or commands were denied" in report and "✓ #2 Look: nothing to land, " in report


async def test_outside_git_a_denied_task_needs_an_edit_and_not_just_a_command(launch, model, tmp_path):
    (folder := tmp_path / "plain").mkdir()
    tests = call("bash", command="python3 -c pass")
    wren = [write("no"), tests, done(1), "Over.", write("no"), write("yes"), done(2)]
    by_speaker(model, lead=[[create("Tested"), create("Edited"), spawn("wren")]], wren=wren)
    await (await launch(folder=folder, disallowed_tools=("Edit(no)",), **BYPASS)).say("go")
    report = heard_by(model, "lead")
    assert "✗ #1 Tested: failed. Edits or commands were denied" in report and "✓ #2 Edited" in report
