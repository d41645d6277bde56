import json

from tests.support.fronts import run_with_kills
from tests.support.program import run
from tests.support.teamwork import Job, commit, faults_after


def test_a_team_lands_a_graph_of_tasks_although_killed_twice_on_the_way(model, repo, tmp_path):
    """`benchmarks/team_kills.py` has 24 tasks, 8 teammates and 20 kills."""
    commit(repo, list="")
    job = Job(6, 3, clashing=(2, 3), blockers=lambda n: [n - 3] if n > 3 else [])
    done = run_with_kills(job, model, repo, tmp_path, [(8, 0.1), (8, 0.03)])

    assert (done.poll(), faults_after(job, repo)) == (0, []), done.errors()
    assert {task["status"] for task in json.loads(run(model, repo, "tasks", "--json").stdout)} == {"completed"}


def test_a_failed_task_fails_the_run(model, repo):
    commit(repo, list="")
    model.respond = Job(1, 1)
    done = run(model, repo, "-p", "PLEASE", "--permission-mode", "bypassPermissions", "--check", "test ! -e part1")
    assert done.returncode == 1
    assert "did not finish #1" in done.stderr
