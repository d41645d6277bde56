import asyncio
import json
from pathlib import Path

from tests.parallel.review.crew import BYPASS, killed_at, tasks_json
from tests.parallel.review.steps import bash, create, lanes_left, refusal, review, statuses, subjects, write
from tests.support.program import run
from tests.support.scripted_server import call
from tests.support.teamwork import by_speaker, commit, done, git, heard_by, spawn
from tui_agent.protocol import events
from tui_agent.protocol.review import LineComment, ReviewReply, ViewedMark
from tui_agent.store.codec import dump

CHAIN = [create("a", description="The first."), create("b", blockedBy=[1]), spawn("wren")]
BOTH = [write("a"), done(1), "Ok.", write("b"), done(2), "Ok."]


async def team(launch, model, lead, wren, **options):
    by_speaker(model, lead=lead, wren=list(wren))
    session = await launch(**BYPASS, **options)
    await session.say("go")
    return session


def lane_path(repo, name):
    return Path(next(line.split()[0] for line in git(repo, "worktree", "list").split("\n") if name in line))


async def test_a_task_accepted_from_another_process_lets_its_dependents_start(launch, model, project):
    session = await team(launch, model, [CHAIN], BOTH, landing="review")
    assert (statuses(project), subjects(project)) == (["in_review", "pending"], [])
    accepted = await asyncio.to_thread(run, model, project, "tasks", "accept", "1", "--json")
    assert json.loads(accepted.stdout)["commit"] == git(project, "rev-parse", "main")
    await session.until(lambda: "Task #2 is in review" in session.notices)
    await session.say("/tasks accept 2")
    assert (statuses(project), subjects(project), lanes_left(project)) == (["completed"] * 2, ["a", "b"], 0)
    assert git(project, "log", "-1", "--format=%(trailers)") == "Task: #2"
    assert (
        session.notices.count(f"landed as {git(project, 'rev-parse', 'main')[:7]}") == 1
        and "The board is finished" in session.notices
    )


async def test_a_team_is_not_offered_back_for_a_review_until_the_task_is_sent_back(launch, model, project):
    await (await team(launch, model, [[create("a"), spawn("wren")]], BOTH[:3], landing="review")).quit()
    session = await launch(start="latest", mode="auto")
    await session.say("/tasks")
    assert not session.heard(events.DecisionAsked) and session.notices.count("#1 a: in review") == 1
    [change, *_] = await session.until(lambda: session.heard(events.TeamChanged))
    assert not change.summary.alert
    session.submit("/tasks back 1 Again.")
    assert (await session.asked()).ask.title == "Bring back the team?"


async def test_work_left_in_review_is_no_failure_and_is_sent_back_after_a_restart(launch, model, project):
    script = [write("a"), done(1), "Ok.", bash("cat a >> seen"), done(1)]
    first = await team(launch, model, [CHAIN], script, landing="review", headless=True)
    await first.quit()
    assert not first.heard(events.RunFailed)

    session = await launch(mode="bypassPermissions")
    shown = await review(session, 1)
    assert ([file.path for file in shown.files], shown.who, shown.revert) == (["a"], "wren", "")
    assert "The first." in shown.description and shown.cost > 0 and shown.checks[-1].state == "passed"
    await session.say(f"{shown.mark_viewed} {dump(ViewedMark('a', shown.files[0].digest, True))}")
    await session.say(shown.transcript)
    assert "write_file a" in session.view.text
    await session.say(f"{shown.send_back} {dump(ReviewReply((LineComment('a', 1, '+x', 'Say why.'),), 'Nearly.'))}")
    assert "Review comment on a:1\n> +x\nSay why." in heard_by(model, "wren")
    again = await review(session, 1)
    assert [(file.path, file.viewed) for file in again.files] == [("a", True), ("seen", False)]
    assert (statuses(project), again.checks[-1].command) == (["in_review", "pending"], BYPASS["check"])


async def test_only_what_was_shown_is_accepted_and_a_conflict_goes_back(launch, model, project):
    script = [bash("echo two >> list"), done(1), "Ok.", bash("echo both > list"), done(1)]
    session = await team(launch, model, [[create("a"), spawn("wren")]], script, landing="review")
    (lane_path(project, "task-1") / "test_sum.py").unlink()
    await session.say("/tasks accept 1")
    assert subjects(project) == [] and "has changed since it was reviewed" in session.notices
    assert [flag.holds for flag in (await review(session, 1)).flags] == [True]
    listed = (await asyncio.to_thread(run, model, project, "tasks")).stdout
    assert "changed since it was reviewed ⚑ test_sum.py: " in listed and listed.count("\n") == 1
    commit(project, list="one\nthree\n")
    await session.say("/tasks accept 1")
    assert "conflicts with its base" in heard_by(model, "wren")
    await session.say("/tasks accept 1")
    assert (statuses(project), (project / "list").read_text()) == (["completed"], "both\n")
    assert "conflicts with its base in list, and did not land." in session.notices


async def test_a_revert_reopens_the_task_and_bad_input_changes_nothing(launch, model, project):
    session = await team(launch, model, [CHAIN], BOTH)
    await session.say("/tasks add never")
    shown = await review(session, 1)
    assert "#2" in shown.description and not shown.accept
    await session.say(shown.revert)
    assert session.view.title == "Revert #1 a" and "#2" in session.view.fields[0].label
    await session.say(f"{shown.revert} {dump(ReviewReply(text='It is slow.'))}")
    assert (subjects(project)[-1], statuses(project)) == ('Revert "a"', ["pending", "completed", "pending"])
    assert "build on it and have landed: #2" in session.notices and not (project / "a").exists()
    assert (await review(session, 1)).status.startswith("reverted by")
    git(project, "rebase", "-q", "--onto", "main~2", "main~1")
    tip = git(project, "rev-parse", "main")
    for command, said in {
        "revert 1 x": "already reverted",
        "revert 2 x": "is gone from main",
        "revert 3 x": "never landed",
        "revert 3": "never landed",
        "back 2": "not in review",
        "revert 9 x": "no task #9",
        "accept 2": "not in review",
        "accept one": "not a task id",
        "back 3 {": "no answer",
        "review 3": "no work to review",
    }.items():
        assert said in await refusal(session, f"/tasks {command}")
    first, second, _ = tasks_json(model, project).values()
    assert (first["commit"], second["commit"]) == (None, None) and "It is slow." in first["note"]
    assert (git(project, "rev-parse", "main"), lanes_left(project)) == (tip, 0)


async def test_a_task_in_review_says_that_what_it_builds_on_was_reverted(launch, model, project):
    session = await team(launch, model, [CHAIN], [*BOTH, write("a"), done(1)], landing="review")
    await session.say("/tasks accept 1")
    await session.say("/tasks revert 1 Wrong.")
    assert (await review(session, 2)).status == "in review: #1, which it builds on, was reverted"


async def test_a_conflict_in_a_revert_goes_to_an_agent(launch, model, project):
    session = await team(launch, model, [[create("a"), spawn("wren")]], [bash("echo two >> list"), done(1)])
    name = f"revert-{git(project, 'rev-parse', 'main')[:8]}"
    commit(project, list="one\ntwo!\n")
    by_speaker(model, lead=[bash("echo one > list"), call("worktree_closeout", name=name, action="land")])
    await session.say("/tasks revert 1 Wrong.")
    assert (statuses(project), (project / "list").read_text(), lanes_left(project)) == (["pending"], "one\n", 0)


async def test_picking_accepting_and_reverting_go_on_after_a_kill_at_each_step(launch, model, project):
    script = [write("a", "first\n"), done(1), "Ok.", write("a", "second\n"), done(1)]
    await (await team(launch, model, [[create("a", attempts=2), spawn("wren")]], script, landing="review")).quit()
    commit(project, list="moved\n")
    landing = ["landing.queue.LandingQueue._run_check", "landing.fast_forward.forward"]
    removing = "lanes.removal.Removal.remove"
    picking = ["review.attempts.Attempts.forget_lane"]
    for step in ("tasks.board.Board.bind_lane", "finish.Finisher.finish", *picking, *landing):
        killed_at(step, project, "tasks", "accept", "1.2")
        assert (statuses(project), subjects(project)) == (["in_review"], ["by the user"])
    killed_at("finish.Finisher._complete", project, "tasks", "accept", "1.2")
    killed_at(removing, project, "tasks", "accept", "1.2")
    assert (statuses(project), (project / "a").read_text()) == (["completed"], "second\n")

    for step in ("lanes.registry.Lanes.create_like", *landing, "finish.reopen_reverted"):
        killed_at(step, project, "tasks", "revert", "1", "Too", "slow")
        assert statuses(project) == ["completed"]
    reverted = run(model, project, "tasks", "revert", "1", "Too", "slow")
    assert reverted.returncode == 0, reverted.stderr
    assert (subjects(project), statuses(project)) == (["by the user", "a", 'Revert "a"'], ["pending"])
    assert (git(project, "status", "--short"), lanes_left(project)) == ("", 0)
    saved = git(project, "for-each-ref", "--format=%(refname)", "refs/tui-agent").split()
    assert any("first" in git(project, "log", "-p", "-2", "-m", ref) for ref in saved)
