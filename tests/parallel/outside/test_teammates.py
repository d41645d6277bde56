import pytest

from tests.support import program
from tests.support.program import is_gone, run, wait_for
from tests.support.scripted_server import call
from tests.support.teamwork import by_speaker, commit, done, git, heard_by, spawn
from tests.support.waiting import skip_ahead, until
from tui_agent.parallel.outside import exchange, link, view
from tui_agent.parallel.review.records import ReviewRecords
from tui_agent.protocol import events, ops
from tui_agent.protocol.display import Reply, ToolRow

BYPASS = {"mode": "bypassPermissions"}
OUTSIDER = spawn("wren", agent="other")


def create(subject, **more):
    return call("task_create", subject=subject, **more)


def id_of(session, name="wren"):
    return next(id for id, status in session.statuses.items() if status.name == name)


def blocks_of(session, kind):
    return [each for each in session.transcripts[id_of(session)].values() if isinstance(each, kind)]


def subjects(repo):
    return git(repo, "log", "--format=%s").split("\n")


async def report(session):
    await session.say("/team report")
    return session.view.text


async def test_it_is_not_called_safe_to_leave_while_the_agent_waits_for_its_yes(launch, model, stand_in):
    stand_in()
    by_speaker(model, lead=[[create("First"), OUTSIDER]])
    session = await launch(check="true")
    session.submit("go")
    await session.accept(commands="true")
    await session.until(lambda: "Trial run" in session.notices, "the trial run")
    assert "Answer the question that is waiting" in session.notices and "safe to leave" not in session.notices


async def test_tasks_land_through_a_conflict_and_a_failed_check(launch, model, repo, stand_in):
    other = stand_in(
        [["run", "echo theirs > list"], ["wait_for", "moved"], ["say", "Listed.\nDONE: Fill the list"]],
        [["run", "printf 'mine\\ntheirs\\n' > list"], ["say", "It said:\n```\nFAILED: list\n```\nMerged."]],
        [["run", "touch ok"], ["cost", 0.25], ["say", "It needs `ok`.\n\n**DONE:** Fill the list, and check it"]],
        [["run", "touch second"], ["cost", 0.5]],
    )
    by_speaker(model, lead=[[create("First", description="In detail."), create("Second", blockedBy=[1]), OUTSIDER]])
    session = await launch(check="! grep -q theirs list || test -e ok")
    session.submit("go")
    assert "wren (coder, run by other)" in (await session.accept()).detail
    question = await session.answer("yes", "unconfined")
    assert all(words in question.detail for words in ("cannot see", "no dollar budget", "sandbox", "acp_agent.py"))
    await until(lambda: other.heard("waits"))
    commit(repo, list="mine\n")
    (other.folder / "moved").touch()
    await session.finished()

    assert subjects(repo)[:2] == ["Second", "Fill the list, and check it"]
    assert len(session.heard(events.DecisionAsked)) == 2
    brief, conflict, failure, second = other.prompts
    assert all(words in brief for words in ("You are wren", "Take tasks.", "In detail.", "test -e ok"))
    assert "conflicts with its base in list" in conflict and "In detail." not in conflict
    assert "The check of task-1 failed" in failure
    assert "After #1 (First): It needs `ok`." in second and "You are wren" in second
    assert not any(tool in "".join(other.prompts) for tool in ("task_update", "run_check", "system-reminder"))
    assert [each["params"]["cwd"].rpartition("/")[2] for each in other.heard("session/new")] == ["task-1", "task-2"]
    assert [(row.tool, row.outcome) for row in blocks_of(session, ToolRow)][:2] == [
        ("bash", "ok"),
        ("task_update", "failed"),
    ]
    assert session.statuses[id_of(session)].cost == 0.75 and session.status.cost > 0.75
    assert "$0.25" in await report(session)
    assert all(map(is_gone, other.pids)) and "\n" not in git(repo, "worktree", "list")


async def test_an_unreported_cost_is_unknown_and_stops_nobody_at_a_dollar_budget(launch, model, repo, stand_in):
    stand_in([["run", "touch a"], ["cost", 0], ["cost", 1e308]], settings={"team": {"budget": {"usd": 5}}})
    tasks = [create("a", role="coder"), create("b", role="ours", blockedBy=[1])]
    ours = [call("write_file", path="b", content=""), done(2)]
    by_speaker(model, lead=[[*tasks, OUTSIDER, spawn("bo", "ours")]], bo=ours)
    session = await launch(check="true", **BYPASS)
    await session.say("go")
    assert subjects(repo)[:2] == ["b", "a"]
    assert session.status.cost is session.statuses[id_of(session)].cost is None
    assert "no dollar budget" in session.notices and "cost unknown" in heard_by(model, "lead")
    assert [each.cost for each in session.heard(events.Spent) if each.agent == id_of(session)] == [None]


async def test_requests_go_by_the_rules_and_the_grants(launch, model, repo, stand_in):
    def edit(path):
        return ["call", {"kind": "edit", "rawInput": {"file_path": path}}, f"touch {path}"]

    other = stand_in(
        [edit("a"), ["run", "mkdir b", True], ["call", {"kind": "execute", "title": "ls"}], ["run", "make", True]],
        [["run", "touch forbidden", True]],
        [edit(f"{repo}/mine")],
        [["say", "DONE: Add a"]],
        settings={"permissions": {"deny": ["Bash(touch *)"]}},
    )
    by_speaker(model, lead=[[create("a"), OUTSIDER]])
    session = await launch(check="true")
    session.submit("go")
    await session.accept(commands="mkdir *")
    await session.answer("yes", "unconfined")
    assert (await session.asked()).agent_name == "wren"
    assert "does not say exactly" in (await session.answer("yes")).reason
    assert (await session.answer("no", "Not make.")).subject == "make"
    await session.finished()

    assert [each["outcome"] for each in other.heard("answered")] == ["allow_once"] * 3 + ["reject_once"] * 3
    reasons = ("They said: Not make.", "The rule Bash(touch *) denies", "that is the user's checkout")
    assert all(reason in prompt for reason, prompt in zip(reasons, other.prompts[1:], strict=True))
    assert [row.outcome for row in blocks_of(session, ToolRow)] == ["ok"] * 3 + ["denied"] * 3 + ["ok"]
    assert subjects(repo)[0] == "Add a" and git(repo, "ls-files").split() == ["a", "list"]


@pytest.mark.parametrize(
    ("options", "arguments", "refusal"),
    [
        ({"mode": "plan"}, {}, "does not start in plan mode"),
        (BYPASS, {"plan_required": True}, "cannot plan first"),
        (BYPASS, {"agent": "nobody"}, "The agents are: "),
        ({"headless": True}, {}, "needs approval, and nobody is here"),
    ],
)
async def test_it_is_not_spawned(launch, model, stand_in, options, arguments, refusal):
    other = stand_in(settings={"permissions": {"allow": ["spawn_teammate"]}})
    by_speaker(model, lead=[spawn("wren", **{"agent": "Other", **arguments})])
    await (await launch(**options)).say("go")
    assert refusal in model.results()[0]["content"] and not other.heard("start")
    [tool] = (each for each in model.requests[0]["tools"] if each["name"] == "spawn_teammate")
    assert "other" in tool["input_schema"]["properties"]["agent"]["enum"]


async def test_it_is_steered_interrupted_and_can_ask_the_lead(launch, model, repo, stand_in):
    other = stand_in(
        [["wait_for", "typed"], ["run", "touch a"], ["wait_for", "never"]],
        [["say", "Half a thou"], ["run_until_cancelled"]],
        [["say", "QUESTION: Which name?"]],
        [["run", "mv a b"]],
    )
    by_speaker(model, lead=[[create("a"), OUTSIDER], "Waiting.", call("send_message", to="wren", content="Name it b.")])
    session = await launch(check="true", **BYPASS)
    session.submit("go")
    await until(lambda: other.heard("waits"))
    session.send(ops.Submit(wren := id_of(session), "Use tabs."))
    await session.until(lambda: session.statuses[wren].queued)
    (other.folder / "typed").touch()
    await session.until(lambda: blocks_of(session, Reply))
    session.send(ops.Interrupt(wren))
    await session.finished()
    assert len(other.heard("session/cancel")) == 2 and subjects(repo) == ["by the user"]
    assert [row.outcome for row in blocks_of(session, ToolRow)] == ["ok", "interrupted"]

    session.send(ops.Submit(wren, "Go on."))
    await until(lambda: subjects(repo)[0] == "a")
    assert other.prompts[1] == "Use tabs." and "The user interrupted" in other.prompts[2]
    assert "Which name?" in heard_by(model, "lead") and "Name it b." in other.prompts[3]
    assert [each.text for each in blocks_of(session, Reply)] == ["Half a thou", "QUESTION: Which name?"]
    assert len(other.heard("session/new")) == 1 and git(repo, "ls-files").split() == ["b", "list"]


async def test_one_that_hangs_dies_or_talks_rubbish_fails_only_itself(launch, model, repo, stand_in, monkeypatch):
    monkeypatch.setattr(link, "MAX_MESSAGE_BYTES", 2**16)
    monkeypatch.setattr(view, "MAX_CHARS", 100)
    faults = {
        "dies": (["die"], "exited with code 1. Its last words: Out of memory"),
        "babbles": (["raw", "[1]\nhello\n", 100], "does not speak ACP"),
        "floods": (["raw", "x", 2**18], "sent a message of over"),
        "rambles": (["say", "x" * 101], "went on without end"),
        "lies": (["reply", {"result": {"stopReason": 7}}], "answer to session/prompt is not ACP"),
        "errs": (["reply", {"error": "No credit"}], "says: No credit"),
    }
    others = [stand_in([["daemon"], step, ["hang"]], name=name) for name, (step, _) in faults.items()]
    stand_in(name="stranger", needs_login=True)
    names = [*faults, "stranger"]
    crew = [each for name in names for each in (create(name, role=name), spawn(name, name, agent=name))]
    ours = [call("write_file", path="a", content=""), done(1)]
    by_speaker(model, lead=[[create("a", role="coder"), spawn("bo"), *crew]], bo=ours)
    session = await launch(check="true", **BYPASS)
    await session.say("go")
    told = heard_by(model, "lead")
    assert [name for name, (_, words) in faults.items() if words not in told] == []
    assert "Log in with its own command" in told and told.count("is free again") == len(names)
    assert subjects(repo)[0] == "a" and all(is_gone(pid) for each in others for pid in each.pids)


async def test_silence_fails_it_and_its_work_goes_to_the_next(launch, model, repo, stand_in):
    other = stand_in([["run", "touch a"], ["hang"]], entry={"silenceSeconds": 100})
    by_speaker(model, lead=[[create("a"), OUTSIDER], "Waiting.", spawn("bo")], bo=[done(1)])
    session = await launch(check="true", **BYPASS)
    session.submit("go")
    await session.until(lambda: other.heard("waits") and [row for row in blocks_of(session, ToolRow) if row.seconds])
    skip_ahead(101)
    await session.finished()
    assert "other said nothing for 100 s" in heard_by(model, "lead")
    assert "a" in git(repo, "ls-files").split() and all(map(is_gone, other.pids))


async def test_one_that_will_not_stop_is_ended(launch, model, stand_in, monkeypatch):
    monkeypatch.setattr(exchange, "CANCEL_SECONDS", 0.05)
    other = stand_in([["hang"]])
    by_speaker(model, lead=[[create("a"), OUTSIDER]])
    session = await launch(**BYPASS)
    session.submit("go")
    await until(lambda: other.heard("waits"))
    await session.say("/team interrupt wren")
    await until(lambda: all(map(is_gone, other.pids)))


async def test_words_alone_complete_no_task(launch, model, repo, stand_in):
    other = stand_in([["say", "Please log in."]], [["say", "Please log in."]], [["say", "FAILED: It is impossible."]])
    by_speaker(model, lead=[[create("a"), create("b"), OUTSIDER]])
    session = await launch(**BYPASS)
    await session.say("go")
    assert "You have changed nothing" in other.prompts[1]
    text = await report(session)
    assert "unfinished: Please log in." in text and "failed. It is impossible." in text


async def test_work_by_mail_lands_and_the_lead_gets_the_answer(launch, model, repo, stand_in):
    stand_in([["run", "touch a"], ["say", "There it is.\nDONE: Add a"]])
    shutdown = call("request", kind="shutdown", to="wren", content="Thanks.")
    by_speaker(model, lead=[OUTSIDER, "Waiting.", shutdown])
    await (await launch(check="true", **BYPASS)).say("go")
    assert subjects(repo)[0] == "Add a"
    assert all(words in heard_by(model, "lead") for words in ("There it is.", "Landed wren", "(shutdown) is approved"))


async def test_attempts_go_to_different_agents_and_flags_hold_them(launch, model, repo, stand_in):
    commit(repo, **{"test_a.py": "def test_a():\n    assert 1\n"})
    first = stand_in([["run", "git rm -q test_a.py"], ["wait_for", "both"]])
    second = stand_in([["run", f"touch b {first.folder}/both"]], name="second")
    by_speaker(model, lead=[[create("a", attempts=2), OUTSIDER, spawn("bo", agent="second")]])
    session = await launch(check="true")
    session.submit("go")
    await session.accept()
    assert [(await session.answer("yes", "unconfined")).title.split()[1] for _ in "12"] == ["other", "second"]
    await session.finished()
    lanes = {each.heard("session/new")[0]["params"]["cwd"].rpartition("/")[2] for each in (first, second)}
    assert lanes == {"task-1-try1", "task-1-try2"} and "2 attempts passed" in session.notices
    reviews = ReviewRecords(session.engine.host.shown.services.store)
    assert {each.who: bool(each.flags) for each in reviews.attempts(1)} == {"wren": True, "bo": False}


async def test_it_waits_out_plan_mode_and_mends_what_review_sends_back(launch, model, repo, stand_in):
    other = stand_in(
        [["run", "touch a; printf '```console\\nMade\\n```'"], ["wait_for", "never"]],
        [],
        [["run", "mv a b"]],
        settings={"team": {"landing": "review"}},
    )
    by_speaker(model, lead=[[create("a"), OUTSIDER]])
    session = await launch(check="true")
    session.submit("go")
    await session.accept()
    await session.answer("yes", "unconfined")
    await until(lambda: other.heard("waits"))
    session.send(ops.SetMode(session.agent, "plan"))
    await session.until(lambda: session.status.mode == "plan")
    await session.until(lambda: "plan mode" in session.statuses[id_of(session)].activity)
    assert len(other.prompts) == 1 and blocks_of(session, ToolRow)[0].text == "Made"
    session.send(ops.SetMode(session.agent, "manual"))
    await session.finished()

    await session.say("/tasks back 1 Name it b.")
    await until(lambda: other.prompts[2:])
    await session.until(lambda: [row.summary for row in blocks_of(session, ToolRow)].count("in review") == 2)
    assert "Name it b." in other.prompts[2] and subjects(repo) == ["by the user"]
    await session.say("/tasks accept 1")
    await until(lambda: git(repo, "ls-files").split() == ["b", "list"])
    assert session.statuses[id_of(session)].title == "coder, run by other"


@pytest.mark.parametrize("loads", [True, False])
async def test_after_a_restart_it_is_asked_about_again_and_goes_on(launch, model, repo, stand_in, loads):
    other = stand_in([["run", "touch a"], ["wait_for", "never"]], [["say", "DONE: Add a"]], loads=loads)
    by_speaker(model, lead=[[create("Make a"), OUTSIDER]])
    session = await launch(check="true", **BYPASS)
    session.submit("go")
    await session.until(lambda: other.heard("waits") and blocks_of(session, ToolRow))
    await session.quit()
    assert all(map(is_gone, other.pids))

    session = await launch(check="true", start="latest")
    await session.accept()
    await session.answer("yes", "unconfined")
    await until(lambda: subjects(repo)[0] == "Add a")
    assert len(other.heard("session/load")) == loads
    assert "restarted" in other.prompts[1] and ("Make a" in other.prompts[1]) is not loads


def test_it_gets_no_key_and_does_not_outlive_a_killed_app(model, repo, stand_in):
    profiles = {"mine": {"provider": "openai", "url": model.url, "keyVariable": "MY_KEY"}}
    settings = {"models": profiles, "lanes": {"copy": [".env"]}}
    other = stand_in(
        [["run", "cp .env seen; git add -A"], ["daemon"], ["hang"]],
        settings=settings,
        entry={"env": {"THEIR_KEY": "${THEIRS}"}},
    )
    dotenv = (
        b'\xef\xbb\xbfOPENAI_API_KEY=k1\r\nPORT=1\r\nexport my_key = "k2\r\nk2"\r\n# ANTHROPIC_API_KEY=k3\r\n'
        b"GEMINI_API_KEY=k5\r\nB=\xe9"
    )
    (repo / ".env").write_bytes(dotenv)
    by_speaker(model, lead=[[create("a"), OUTSIDER]])
    flags = ("--permission-mode", "bypassPermissions", "--check", "true")
    env = {"MY_KEY": "k4", "THEIRS": "own"}
    with program.start(model, repo, "-p", "go", *flags, env=env) as app:
        try:
            wait_for(lambda: other.heard("waits"))
        finally:
            app.kill()
    wait_for(lambda: all(map(is_gone, other.pids)))
    given = other.heard("start")[0]["env"]
    assert given["THEIR_KEY"] == "own" and not {model.key, model.url, "k4"} & set(given.values())

    assert run(model, repo, "-c", "-p", "go on", *flags, env=env).returncode == 0
    assert git(repo, "ls-files").split() == ["list", "seen"]
    assert (repo / "seen").read_bytes() == b"PORT=1\r\nB=\xe9" and (repo / ".env").read_bytes() == dotenv
