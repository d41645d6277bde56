import psutil
import pytest

from tests.support.scripted_server import call
from tui_agent.agent.tool import ToolError
from tui_agent.features.shell import Bash, BashArguments, run_command
from tui_agent.workspace.spawner import Spawner
from tui_agent.workspace.workspace import Workspace


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root" / "sub dir").mkdir(parents=True)
    return (tmp_path / "root").resolve()


@pytest.fixture
async def bash(root, tmp_path):
    spawner, workspace = Spawner(), Workspace(root, root, tmp_path / "output")
    yield lambda command, timeout=60: run_command(
        spawner, workspace, command, timeout, workspace.output_dir / "log", lambda text: None
    )
    await spawner.close()


async def test_a_result_tells_how_the_command_went(bash):
    silent = await bash("cat")
    assert (silent.text, silent.failed) == ("(no output)", False)
    failed = await bash(r"printf '\033[4mraw\033[2J\n'; echo bad >&2; (exit 3)")
    assert (failed.text, failed.summary, failed.failed) == ("raw\nbad\n[exit 3]", "exit 3", True)
    assert (await bash("echo 'open")).summary == "exit 2"
    assert (await bash("kill -9 $$")).summary == "exit 137"
    assert (await bash("set -eux; true")).text.split() == ["++", "true"]


async def test_a_timeout_keeps_the_output_so_far(bash):
    result = await bash("echo begun; sleep 300", timeout=1)
    assert (result.summary, result.failed) == ("timed out", True)
    assert result.text.startswith("begun\n") and "Stopped after 1 s" in result.text


@pytest.mark.parametrize("ending", ["", "; false", "; exit 2", "; trap 'echo bye' EXIT", "; sleep 300 &", " # note"])
async def test_cd_carries_over(bash, root, ending):
    assert "now in" in (await bash(f"cd 'sub dir'{ending}")).text
    assert (await bash("pwd")).text == str(root / "sub dir")


@pytest.mark.parametrize("command", ["cd ../..", "ln -s ../.. link; cd link", "rmdir '../sub dir'"])
async def test_leaving_the_workspace_or_deleting_the_folder_resets_the_shell(bash, root, command):
    await bash("cd 'sub dir'")
    assert f"reset to {root}" in (await bash(command)).text
    assert (await bash("pwd")).text == str(root)


async def test_a_command_meant_for_a_deleted_folder_does_not_run_in_the_root(bash, root):
    await bash("cd 'sub dir'")
    (root / "sub dir").rmdir()
    with pytest.raises(ToolError, match=r"did not run.*no longer exists"):
        await bash("touch marker")
    assert (await bash("pwd; ls")).text == str(root)


async def test_a_command_may_be_longer_than_one_argument_but_not_hold_nul(bash):
    assert (await bash(f"wc -c <<'END'\n{'x' * 140_000}\nEND")).text.strip() == "140001"
    with pytest.raises(ToolError, match="NUL"):
        await bash("echo a\0b")


async def test_a_huge_output_names_its_log(bash, tmp_path):
    assert str(tmp_path / "output" / "log") in (await bash("seq 300000")).text
    assert (tmp_path / "output" / "log").read_text().split() == [str(n) for n in range(1, 300_001)]


@pytest.mark.parametrize(("command", "expected"), [("ls | wc -l", True), ("touch a", False), ("cd src && ls", False)])
def test_only_commands_that_change_nothing_run_together(command, expected):
    assert Bash(Spawner()).runs_alongside(BashArguments(command=command)) is expected


async def test_esc_ends_a_command_and_keeps_its_live_output(launch, model):
    session = await launch(mode="bypassPermissions")
    model.script(call("bash", command="echo $$; sleep 300"))
    session.submit("go")
    shell = psutil.Process(int(await session.until(lambda: session.rows and session.rows[0].text)))
    await session.interrupt()
    assert (session.rows[0].outcome, session.rows[0].text) == ("interrupted", f"{shell.pid}\n")
    await session.until(lambda: not shell.is_running())
