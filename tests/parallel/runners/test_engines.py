"""What each engine's client is told. `benchmarks/runners` runs the real ones."""

import json

import pytest

from tests.parallel.site import write
from tests.support.waiting import until
from tui_agent.parallel.runners.devcontainer import devcontainer_image
from tui_agent.parallel.runners.runner import Runner
from tui_agent.protocol.errors import UserError

ODD = "echo '$(HOME) $$ \"{}\"'"
KUBECTL = """cd {folder}; echo "$@" >>told
case "$*" in
  *current-context*) cat context ;;
  *create*) cat >manifest ;;
  *jobs,pods*) cat state ;;
  *attach*) exec sh ;;
esac"""


def told(worker):
    return (worker.folder / "told").read_text()


def cluster_has(worker, **status):
    worker.program("kubectl", KUBECTL.format(folder=worker.folder))
    items = [{"kind": "Job"}, {"kind": "Pod", "metadata": {"name": "pod-1"}, "status": status}]
    write(worker.folder, {"state": json.dumps({"items": items})})


async def test_a_job_has_the_template_but_neither_the_command_nor_a_variable(site, worker):
    cluster_has(worker, conditions=[{"type": "Ready", "status": "True"}])
    template = {"spec": {"nodeSelector": {"pool": "ci"}, "containers": [{"image": "old"}, {"name": "db"}]}}
    given = {"image": "new:1", "namespace": "ci", "resources": {"cpu": 2}, "podTemplate": template}
    site.configure(check=ODD, runner={"kind": "Kubernetes", "env": {"TOKEN": "hunter2"}, **given})
    await site.lane()
    assert (await site.lander.check_work("fern")).output == '$(HOME) $$ "{}"\n'
    job = json.loads(text := (worker.folder / "manifest").read_text())
    pod = job["spec"]["template"]["spec"]
    check, service = pod["containers"]
    assert (check["image"], check["resources"], service) == ("new:1", {"requests": {"cpu": 2}}, {"name": "db"})
    assert pod["nodeSelector"] and not pod["automountServiceAccountToken"] and "hunter2" not in text + told(worker)
    await until(lambda: f"--namespace=ci delete job {job['metadata']['name']}" in told(worker))


async def test_checks_stay_on_the_cluster_that_the_terms_named(site, worker):
    cluster_has(worker, conditions=[{"type": "Ready", "status": "True"}])
    site.configure(check="true", runner=(given := {"kind": "kubernetes", "image": "a"}))
    await site.lane()
    write(worker.folder, {"context": "staging"})
    assert "context staging" in await Runner(given, site.lanes.spawner, site.lanes.project.checkout).terms("")
    write(worker.folder, {"context": "production", "told": ""})
    assert (await site.lander.check_work("fern")).passed
    await until(lambda: "delete job" in told(worker))
    assert {line.split()[0] for line in told(worker).splitlines()} == {"--context=staging"}


async def test_a_missing_image_is_held_with_the_clusters_reason(site, worker):
    cluster_has(worker, containerStatuses=[{"state": {"waiting": {"reason": "ErrImagePull", "message": "no tag"}}}])
    site.configure(check="true", runner={"kind": "kubernetes", "image": "gone"})
    await site.lane()
    assert (await site.lander.check_work("fern")).why.endswith("in 3 tries. ErrImagePull: no tag")


async def test_a_killed_app_still_gives_up_its_place_in_the_queue(site, worker):
    for name, rest in {"srun": "exec sleep 600", "scancel": "", "squeue": ""}.items():
        worker.program(name, f'echo {name} "$@" >>{worker.folder}/told; {rest}')
    site.configure(check="true", runner={"kind": "slurm", "options": ["--partition=ci"]})
    await site.lane()
    app = await site.elsewhere(["fern"], verb="check_work")
    asked = await until(lambda: (worker.folder / "told").exists() and told(worker))
    app.kill()
    await app.wait()
    assert "--export=NONE" in asked and "--partition=ci" in asked
    name = asked.partition("--job-name=")[2].split()[0]
    await until(lambda: f"scancel --quiet --name={name}" in told(worker))


async def test_a_container_has_the_devcontainers_image(site, worker):
    worker.program("docker", f'echo "$@" >>{worker.folder}/told; [ "$1" != run ] || exec sh')
    described = '\ufeff// Ours\r\n{"name": "a // b", /* "image": "no", */ "image": "dev:1",\r\n}'
    write(site.root, {".devcontainer/devcontainer.json": described})
    site.configure(check="true", runner={"kind": "container"})
    await site.lane()
    assert (await site.lander.check_work("fern")).where.startswith("docker, in dev:1")
    await until(lambda: "rm --force" in told(worker))
    write(site.root, {".devcontainer/devcontainer.json": '{"build": {"dockerfile": "Dockerfile"}}'})
    with pytest.raises(UserError, match="names no ready image"):
        devcontainer_image(site.root)


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"kind": "k8s"}, 'kind" must be one of container, kubernetes'),
        ({"kind": "ssh", "hots": "a"}, 'hots": It must be one of the keys'),
        ({"kind": "ssh", "host": "-oProxyCommand=x"}, "does not begin with a dash"),
        ({"kind": "command", "argv": "ssh a"}, 'argv" must be a list'),
        ({"kind": "command", "argv": ["a"], "env": {"A;b": ""}}, "lanes.runner.env"),
        ({"kind": "container"}, 'image" is missing'),
        ({"kind": "kubernetes", "image": "a", "podTemplate": {"containers": []}}, 'podTemplate" must be like'),
    ],
)
def test_a_wrong_setting_is_named(given, why, tmp_path):
    with pytest.raises(UserError, match=why):
        Runner(given, None, tmp_path)
