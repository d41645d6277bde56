import gc
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis.internal.conjecture import providers

from tests.support.scripted_server import ScriptedServer
from tests.support.waiting import awaited_in
from tests.support.warm_start import WARM_START
from tui_agent.config import claude_code

KEPT_VARIABLES = ("PATH", "TMPDIR", "PYTEST_", "TEXTUAL_SNAPSHOT_", "PYTHONDONTWRITEBYTECODE")
GIT_CONFIG = """\
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[maintenance]
auto = false
"""

# As in the program: at the default, full collections keep walking the objects of three SDKs.
gc.set_threshold(20_000)
# Hypothesis mixes in the literals of whichever modules are loaded, so its examples would depend on the order of the
# tests, even with `derandomize`. It has no setting for this.
providers._get_local_constants = providers.Constants


def pytest_xdist_auto_num_workers():
    """Tests often wait for a process or a timer, and the extra workers use that time."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return cores * 3 // 2


def pytest_configure(config):
    """All workers share one server of warm starts."""
    if hasattr(config, "workerinput"):
        WARM_START.address = config.workerinput["warm_start"]
    else:
        config.add_cleanup((stack := ExitStack()).close)
        stack.enter_context(WARM_START.serving())


def pytest_configure_node(node):
    node.workerinput["warm_start"] = WARM_START.address


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported here stays to the end, so no garbage collection need walk it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    """A bare `await` has no deadline but the test's own. When that ends it, show what was awaited."""
    report = yield
    if report.failed and call.excinfo and (awaited := awaited_in(call.excinfo.value)):
        report.sections.append(("Tasks that were waiting", awaited))
    return report


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """Apart from the other folders, since pytest lists all of those to number the next."""
    return tmp_path_factory.mktemp("h").resolve()


@pytest.fixture(autouse=True)
def clean_environment(homes, monkeypatch):
    """No test sees this machine's keys, settings or git configuration."""
    for name in [name for name in os.environ if not name.startswith(KEPT_VARIABLES)]:
        monkeypatch.delenv(name)
    home = Path(tempfile.mkdtemp(prefix="", dir=homes))
    (home / ".gitconfig").write_text(GIT_CONFIG)
    for name, value in {"HOME": home, "LANG": "C.UTF-8", "TERM": "xterm-256color", "GIT_CONFIG_NOSYSTEM": 1}.items():
        monkeypatch.setenv(name, str(value))
    # No authority is trusted. Reading the machine's would cost each client 20 ms.
    monkeypatch.setenv("SSL_CERT_DIR", str(home / "certificates"))
    monkeypatch.setattr(claude_code, "MANAGED_FOLDER", home / "managed")
    # Or a server that this machine has on its PATH would bring a question to any test that edits code.
    monkeypatch.setenv("TUI_AGENT_NO_LANGUAGE_SERVERS", "1")


@pytest.fixture
def model():
    """The scripted model. Every test that uses it also checks that each request was valid."""
    # The SDK takes its time over each delta. A test of streaming gives a `Reply`.
    with ScriptedServer(most_deltas=4) as server:
        yield server
    assert server.violations == []


@pytest.fixture
def repo(tmp_path):
    folder = tmp_path.resolve() / "repo"
    folder.mkdir()
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    return folder


@pytest.fixture
async def launch(model, repo):
    """`await launch(**options)` starts a real engine in `repo`, talking to `model`."""
    from tests.support.session import Session

    sessions = []

    async def start(**options):
        sessions.append(session := Session(model, **{"folder": repo, **options}))
        await session.started()
        return session

    yield start
    for session in sessions:
        await session.quit()
