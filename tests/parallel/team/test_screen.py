import os
import threading

import pytest

from tests.parallel.site import script
from tests.support.scripted_server import Reply, call, hold
from tests.support.teamwork import by_speaker, commit, done, git, heard_by, spawn, speaker, team_settings
from tui_agent.parallel.team.rows import Rows
from tui_agent.parallel.team.team import MAX_TEAMMATES
from tui_agent.protocol import events
from tui_agent.protocol.state import TeamState
from tui_agent.protocol.team import Conflict
from tui_agent.store.spending import Spending

BYPASS = {"mode": "bypassPermissions"}


def create(subject, **more):
    return call("task_create", subject=subject, **more)


def write(path, content="x\n"):
    return call("write_file", path=path, content=content)


def screen(session):
    """What a client has made of the changes so far."""
    team = None
    for change in session.heard(events.TeamChanged):
        team = team or TeamState(change.summary)
        team.apply(change)
    return team


async def row(session, id, fits):
    def found():
        each = (team := screen(session)) and team.rows.get(id)
        return each and fits(each) and each

    return await session.until(found, f"a fitting row for task {id}")


async def test_rows_follow_the_work_and_a_finished_one_is_not_worked_out_again(launch, model, repo, monkeypatch):
    gate, go = repo.parent / "gate", threading.Event()
    os.mkfifo(gate)
    tasks = [create("First"), create("Second"), create("Third"), create("Last", blockedBy=[2])]
    by_speaker(
        model,
        lead=[[*tasks, spawn("wren"), spawn("otto")]],
        wren=[[write("a"), done(1)], "Done.", write("b", "wren\n"), Reply(hold(go), "Hm.")],
        otto=[write("b", "otto\nagain\n"), call("bash", command=f"cat {gate}"), Reply(hold(go), "Hm.")],
    )
    session = await launch(check="true", **BYPASS)
    session.submit("Add letters")
    second = await row(session, 2, lambda each: each.conflicts and each.activity.startswith("bash"))
    assert (second.who, second.activity, second.added, second.lanes) == ("otto", f"bash cat {gate}", 2, ("task-2",))
    assert second.conflicts == (Conflict("#3", ("b",)),) and second.since and second.cost > 0
    first = await row(session, 1, lambda each: each.state == "landed" and not each.lanes)
    assert (first.commit, first.check, first.who) == (git(repo, "rev-parse", "main"), "passed", "wren")
    assert f"#1 First landed as {first.commit[:7]} · wren · check passed" in session.notices
    assert sum(speaker(body) == "lead" for body in model.requests) == 2
    await session.until(lambda: screen(session).summary.trial == "passed")
    summary = screen(session).summary
    assert (summary.goal, summary.base, summary.landed, summary.total) == ("Add letters", "main", 1, 4)
    assert screen(session).rows[4].waits_for == (2,)

    made, of_task, heard = [], Rows.of_task, len(session.heard(events.TeamChanged))
    monkeypatch.setattr(Rows, "of_task", lambda *given, **more: made.append(given[1].id) or of_task(*given, **more))
    gate.write_text("")
    await row(session, 2, lambda each: each.activity == "thinking")
    assert set(made) == {2, 3}
    assert {each.id for change in session.heard(events.TeamChanged)[heard:] for each in change.rows} <= {2, 3}
    session.submit("/team")
    await session.until(lambda: session.heard(events.TeamRequested))
    assert "/team terms" in [action.command for action in screen(session).summary.actions]


async def test_a_question_is_announced_and_a_team_without_tasks_has_rows(launch, model):
    by_speaker(model, lead=[spawn("wren", prompt="Look around.")], wren=[call("bash", command="make it")])
    session = await launch()
    session.submit("go")
    await session.accept()
    asking = await row(session, -MAX_TEAMMATES, lambda each: each.state == "asks")
    assert (asking.subject, asking.who, asking.activity) == ("Look around.", "wren", "bash make it")
    assert "wren asks you: bash make it" in session.notices


async def test_the_costs_make_the_total_and_the_report_names_commits_that_exist(launch, model, repo):
    dear = {"usage": {"input_tokens": 100_000}}
    fail = call("task_update", task_id=2, status="failed", note="Too hard.")
    delegate = call("task", description="Look", prompt="Look.", agent_type="explore")
    team_settings(team={"reviewer": True})
    by_speaker(
        model,
        lead=[Reply(create("Fix #7 <b>"), create("Other"), spawn("wren"), **dear)],
        wren=[
            delegate,
            Reply(write("a.py", "import os  # noqa\n"), done(1), **dear),
            "Done.",
            Reply(fail, **dear),
            "Oh.",
        ],
    )
    scripted = model.respond
    model.respond = lambda body: scripted(body) if "task_update" in str(body["tools"]) else Reply("ACCEPT", **dear)
    session = await launch(check="true", **BYPASS)
    await session.say("go")
    await session.say("/tasks cancel 2")
    git(repo, "commit", "--amend", "-qm", "Reworded")
    await session.say("/team")
    team, spending = screen(session), Spending(session.engine._store)
    costs, wren = team.summary.costs, next(id for id, each in session.statuses.items() if each.name == "wren")
    assert costs.lead + costs.tasks + costs.cancelled + costs.reviews == pytest.approx(spending.cost(session.agent))
    assert (costs.tasks, costs.cancelled) == pytest.approx((team.rows[1].cost, team.rows[2].cost))
    subagent = costs.tasks + costs.cancelled - spending.cost(wren)
    assert subagent == pytest.approx(costs.reviews, rel=0.2) and min(costs.cents) > 0
    assert team.rows[1].commit == (now := git(repo, "rev-parse", "main"))

    await session.say("/team report")
    assert (
        f"landed {now[:8]}, true passed" in session.view.text
        and "before that commit was rewritten" in session.view.text
    )
    assert "\n  ⚑ a.py: " in session.view.text and team.rows[1].flags
    assert f"{costs.parts_text} = {costs.total_text}" in session.view.text
    for _ in range(2):
        await session.say("/team report my report.md")
    assert f"- **Fix `#7` \\<b\\>** (task 1): landed {now[:8]}" in (repo / "my report.md").read_text()
    assert "already exists" in session.heard(events.OpFailed)[-1].text


async def test_attempts_are_one_row_and_those_not_picked_count_as_cancelled(launch, model):
    go = threading.Event()
    by_speaker(
        model,
        lead=[[create("Try", attempts=2), spawn("wren"), spawn("otto")]],
        wren=[[write("a"), done(1)]],
        otto=[Reply(hold(go), write("b"), done(1))],
    )
    session = await launch(check="true", landing="review", **BYPASS)
    session.submit("go")
    trying = await row(session, 1, lambda each: each.activity.startswith("1 of 2 attempts done"))
    assert set(trying.who.split(", ")) == {"wren", "otto"} and list(screen(session).rows) == [1]
    go.set()
    await session.finished()
    waiting = await row(session, 1, lambda each: each.state == "in_review")
    assert len(waiting.lanes) == 2 and "a" not in [action.key for action in waiting.actions]
    assert "0 tasks done, 1 in review, 0 not" in session.notices
    await session.say("/tasks accept 1.2")
    landed, costs = await row(session, 1, lambda each: each.state == "landed"), screen(session).summary.costs
    assert landed.cost == pytest.approx(costs.tasks + costs.cancelled) and min(costs.tasks, costs.cancelled) > 0


async def test_a_row_follows_a_revert_that_waits_and_then_lands(launch, model, repo):
    by_speaker(model, lead=[[create("Add a"), spawn("wren")]], wren=[[write("a"), done(1)]])
    session = await launch(check="true", **BYPASS)
    await session.say("go")
    commit(repo, a="changed\n")
    await session.say("/tasks revert 1 Wrong.")
    await row(session, 1, lambda each: (each.state, each.activity) == ("landed", "its revert has not landed"))
    await session.say("/team report")
    lane = session.view.text.partition("its revert waits in the lane ")[2].partition(",")[0]
    path = next(line.split()[0] for line in git(repo, "worktree", "list").split("\n") if f"wt/{lane}]" in line)
    git(path, "rm", "-qf", "a")
    await session.say("/tasks revert 1 Wrong.")
    await row(session, 1, lambda each: (each.state, each.activity) == ("pending", "reverted: Wrong."))


async def test_a_held_task_is_not_accepted_unseen_and_a_later_report_counts_all_that_is_done(launch, model, repo):
    commit(repo, **{"test_a.py": "def test_a():\n    assert 1\n"})
    work = [[write("a"), done(1)], "Done.", call("bash", command="rm test_a.py"), done(2), "Ok.", done(2)]
    by_speaker(model, lead=[[create("Add a"), create("Tidy"), spawn("wren")]], wren=work)
    session = await launch(check="true", landing="review", **BYPASS)
    await session.say("go")
    rows = [await row(session, id, lambda each: each.state == "in_review") for id in (1, 2)]
    accepts = [action.command for each in rows for action in each.actions if action.key == "a"]
    assert accepts == ["/tasks accept 1", "/tasks review 2"]
    await session.say("/tasks accept 1")
    await session.say("/tasks back 2 Why?")
    reports = len(session.heard(events.JobEnded))
    by_speaker(model, wren=[done(2)])
    await session.say("/tasks back 2 No.")
    [last] = session.heard(events.JobEnded)[reports:]
    assert (last.done, last.in_review) == (1, 1) and "1 task done (1 reported before), 1 in review" in session.notices


@pytest.fixture
def forge(repo, monkeypatch):
    """A remote, and a gh that writes down what it is told."""
    git(repo.parent, "init", "-q", "--bare", "remote")
    git(repo, "remote", "add", "origin", str(repo.parent / "remote"))
    git(repo, "push", "-q", "origin", "main")
    script(repo.parent / "bin/gh", f'(echo "$@"; cat) >> {repo.parent}/told; echo https://example.com/r/pull/7')
    monkeypatch.setenv("PATH", f"{repo.parent}/bin:{os.environ['PATH']}")
    return repo.parent / "told"


def two_tasks(model):
    work = [[write("a"), done(1, "It is a.")], "Done.", [write("b"), done(2)]]
    by_speaker(model, lead=[[create("Add a"), create("Add b"), spawn("wren")]], wren=work)


@pytest.mark.parametrize("is_granted", [True, False])
async def test_the_landing_pr_ends_in_one_pull_request_from_a_branch_of_its_own(launch, model, repo, forge, is_granted):
    two_tasks(model)
    session = await launch(check="true", landing="pr")
    session.submit("Add two letters")
    terms = {term.name: term for term in (await session.accept(pushes=is_granted)).terms}
    assert (terms["base"].text, terms["pushes"].ticked) == ("team-add-two-letters", False)
    if not is_granted:
        await session.asked()
        assert "team" not in git(repo, "ls-remote", "origin")
        assert (await session.answer("yes", "push")).title == "Push team-add-two-letters to origin, for main?"
    await session.finished()
    assert git(repo, "log", "--format=%s", "main..origin/team-add-two-letters") == "Add b\nAdd a"
    assert git(repo, "log", "--format=%s") == "by the user" and "example.com/r/pull/7" in session.notices
    told = forge.read_text()
    assert told.startswith("pr create --head=team-add-two-letters --base=main --title=Add a, Add b --body-file=-\n")
    assert told.count("pr create") == 1 and "It is a." in told and "$" not in told

    await session.say("/pr #2")
    await session.say(f'{session.view.accept} {{"title": "Only b"}}')
    assert git(repo, "log", "--format=%s", "main..origin/task-2-add-b") == "Add b"


async def test_a_job_that_is_to_push_is_offered_back_even_if_only_a_review_is_left(launch, model, repo, forge):
    commit(repo, **{"test_a.py": "def test_a():\n    assert 1\n"})
    skip = call("write_file", path="test_a.py", content="@skip\ndef test_a():\n    assert 1\n")
    work = [call("read_file", path="test_a.py"), skip, done(1), "Done."]
    by_speaker(model, lead=[[create("Skip a"), spawn("wren")]], wren=work)
    session = await launch(check="true", landing="pr")
    session.submit("go")
    await session.accept(pushes=True)
    await session.finished()
    assert "#1 Skip a: in review" in session.notices
    await session.quit()
    assert (await (await launch(start="latest")).asked()).ask.title == "Bring back the team?"


async def test_with_nobody_to_ask_the_branch_is_not_pushed_even_with_permissions_bypassed(launch, model, repo, forge):
    two_tasks(model)
    commit(repo, more="")
    session = await launch(headless=True, landing="pr", base="release", **BYPASS)
    await session.say("go")
    assert "git push origin release && gh pr create --head=release --base=main" in session.notices
    assert "release" not in git(repo, "ls-remote", "origin") and not forge.exists()
    assert "landed" in heard_by(model, "lead")
