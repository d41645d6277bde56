"""Turns the sandbox on, and lets the commands that it confines run without asking."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tui_agent.agent.agent import Agent
from tui_agent.agent.context import Context
from tui_agent.agent.feature import Feature, OpenSource, PendingCall, Section
from tui_agent.agent.prompt import build_prompt
from tui_agent.agent.request import without_thinking
from tui_agent.agent.tool import ToolDenied, ToolOutput
from tui_agent.config.entries import files_of
from tui_agent.config.folders import config_dir, state_dir
from tui_agent.config.options import Options
from tui_agent.config.settings import Settings, SettingsFile
from tui_agent.parallel.lanes.repository import Repository
from tui_agent.parallel.team.feature import Teams
from tui_agent.parallel.terms import Terms
from tui_agent.permissions.places import is_secret
from tui_agent.permissions.shell.walker import effects_of
from tui_agent.protocol.access import Edits, Lands, Reads, Runs
from tui_agent.protocol.errors import UserError
from tui_agent.system.project import Project
from tui_agent.system.sandbox import Sandbox, clear_stale_placeholders

_OFFLINE, _ONLINE = "sandbox.offline", "sandbox.online"
_TWO_TEMPS = "The file tools and commands each see a different /tmp, so share files through the workspace."


@dataclass(frozen=True, slots=True)
class Policy:
    enabled: bool
    network: bool
    spares_questions: bool
    """Not when only an untrusted project asked for the sandbox: fewer questions is no tightening."""
    warning: str = ""


def read_policy(options: Options, project: Project, settings: Settings, jobs: Iterable[Terms] = ()) -> Policy:
    """`jobs` are those whose code will run. What one wrote unasked because it was confined stays confined for good."""
    untrusted = [_setting_in(file) for file in files_of(each for each in settings.withheld if each.key == "sandbox")]
    wanted = {key: value for file in reversed(settings.files) for key, value in _setting_in(file).items()}
    chosen = options.sandbox or any(terms.sandbox for terms in jobs) or wanted.get("enabled", False)
    enabled = chosen or any(each.get("enabled") for each in untrusted)
    network = wanted.get("network", False) and all(each.get("network", True) for each in untrusted)
    mine = next((_setting_in(file) for file in settings.files if not file.is_project and _setting_in(file)), {})
    if mine.get("enabled") and (not enabled or (network and not mine.get("network"))):
        key, change = ("network", "opens the network in") if enabled else ("enabled", "turns off")
        path = next(file.path for file in settings.files if key in _setting_in(file))
        return Policy(enabled, network, chosen, f"{path} {change} the sandbox that your own settings ask for.")
    return Policy(enabled, network, chosen)


def open_sandbox(policy: Policy, project: Project, project_state: Path) -> Sandbox | None:
    """For `Spawner.sandbox`. Raises `UserError` if one is wanted and cannot be had."""
    if not policy.enabled:
        return None
    claudes = Path.home() / ".claude"
    readable = [config_dir() / "skills", claudes / "skills", claudes / "plugins" / "cache", project_state / "output"]
    sandbox = Sandbox(network=policy.network, private=[config_dir(), state_dir()], readable=readable)
    try:
        sandbox.check_root(project.checkout)
    except UserError:
        sandbox.close()
        raise
    return sandbox


def _setting_in(file: SettingsFile) -> dict[str, bool]:
    value = file.data.get("sandbox")
    setting = value if isinstance(value, dict) else {"enabled": value}
    return {key: each for key, each in setting.items() if each is not None}


class Sandboxing(Feature):
    """It must come after the features that rewrite a call or advise on it."""

    def __init__(self, context: Context, teams: Teams, repository: Repository) -> None:
        self._context = context
        self._teams = teams
        self._repository = repository
        self._for_past_jobs: dict[Policy, Sandbox | None] = {}
        self._policy = read_policy(context.options, context.project, context.settings())
        self.fault = ""
        """Why the sandbox that changed settings ask for cannot be had."""
        self._replaced: list[Sandbox | None] = []
        """Kept open, as commands may still run in them."""
        self._open(self._policy)
        teams.watch_jobs(self.on_settings_changed)
        context.spawner.sandbox_for_lane = self._for_lane

    def _open(self, policy: Policy) -> None:
        self._sandbox = self._context.spawner.sandbox = sandbox = self._new(policy)
        self._mark = None if sandbox is None else _ONLINE if sandbox.network else _OFFLINE

    def _new(self, policy: Policy) -> Sandbox | None:
        context = self._context
        if sandbox := open_sandbox(policy, context.project, context.state_dir):
            top, folders = context.project.checkout, context.project.folders_from(context.options.folder)
            sandbox.settings_folders = [each.relative_to(top) for each in folders if top in each.parents]
        return sandbox

    def _for_lane(self, folder: Path) -> Sandbox | None:
        if self._sandbox or not ((job := self._repository.job_at(folder)) and job.terms.sandbox):
            return self._sandbox
        context = self._context
        policy = read_policy(context.options, context.project, context.settings(), [job.terms])
        if policy not in self._for_past_jobs:
            self._for_past_jobs[policy] = self._new(policy)
        return self._for_past_jobs[policy]

    def on_settings_changed(self) -> None:
        context, before = self._context, self._policy
        jobs = self._teams.running_terms()
        self._policy = policy = read_policy(context.options, context.project, context.settings(), jobs)
        if (policy.enabled, policy.network) == (before.enabled, before.network):
            return
        self._replaced.append(self._sandbox)
        try:
            self._open(policy)
            self.fault = ""
        except UserError as error:
            self.fault = f"A sandbox is now wanted and cannot be had, so no command runs. {error}"
            context.host.shown.transcript.flash(self.fault, "warning")
        for agent in context.host.agents():
            agent.report(sandboxed=self._sandbox is not None)

    def prompt_section(self, agent: Agent) -> Section | None:
        if not self._mark:
            return None
        text = (
            "Commands can write only to the workspace and a private /tmp. .git is read-only, so git cannot add, commit "
            f"or switch. Keys and .env files read as empty. {_TWO_TEMPS}"
        )
        offline = " There is no network, and a server can be reached only from the command that started it."
        return Section("Sandbox", text if self._mark == _ONLINE else text + offline, (self._mark,))

    async def on_open(self, agent: Agent, source: OpenSource) -> None:
        agent.report(sandboxed=self._sandbox is not None)
        # Also with the sandbox off: the run that left them may have had it on.
        clear_stale_placeholders(agent.workspace.root)
        if self._sandbox and (links := self._sandbox.unguarded(agent.workspace.root)):
            warning = f"The sandbox cannot keep a link from being replaced ({', '.join(links)}), so commands still ask."
            agent.transcript.flash(warning, "warning")
        if self._policy.warning and agent.kind != "subagent":
            agent.transcript.flash(self._policy.warning, "warning")
        if not self._sandbox and _told(agent):
            warning = "This conversation had the sandbox, but commands are not confined now. Start with --sandbox."
            agent.transcript.flash(warning, "warning")

    async def on_turn_start(self, agent: Agent) -> None:
        """A conversation may be resumed with another sandbox, or none. Only bash's new schema can ask to leave it."""
        if agent.history.prompt and _told(agent) != self._mark:
            agent.history.start_epoch(build_prompt(agent), without_thinking(agent.history.messages))

    async def before_tool(self, agent: Agent, pending: PendingCall) -> None:
        if self.fault and isinstance(pending.access, Runs | Lands):
            raise ToolDenied(f"Denied: {self.fault}")
        if not self._sandbox or not isinstance(access := pending.access, Runs):
            return
        if access.outside_sandbox:
            pending.advice, pending.reason = "ask", "This would run outside the sandbox."
        elif (
            pending.advice is None
            and self._policy.spares_questions
            and agent.mode != "plan"
            and not self._sandbox.unguarded(agent.workspace.root)
            and not _names_a_secret(access.command, agent.workspace.cwd)
        ):
            pending.advice = "allow"

    async def after_tool(self, agent: Agent, pending: PendingCall, output: ToolOutput) -> ToolOutput:
        note = self._sandbox and _note_on(self._sandbox, agent, pending, output.text)
        return replace(output, text=f"{output.text}\n{note}") if note else output


def _note_on(sandbox: Sandbox, agent: Agent, pending: PendingCall, output: str) -> str | None:
    match pending.access:
        case Reads(path) | Edits(path) if not path.is_relative_to(agent.workspace.root):
            return f"[{_TWO_TEMPS}]" if sandbox.hides_as_temporary(path) else None
        case Runs(outside_sandbox=False):
            return sandbox.explain(output, to_user=pending.by_user)
    return None


def _told(agent: Agent) -> str | None:
    """The mark of the sandbox that the frozen prompt tells of, if any."""
    if (prompt := agent.history.prompt) is None:
        return None
    if prompt.marks is not None:
        return next((mark for mark in prompt.marks if mark in (_OFFLINE, _ONLINE)), None)
    # Version 0.1.0 stored only the words, which no longer change.
    text = dict(prompt.sections).get("Sandbox")
    return None if text is None else _OFFLINE if "There is no network" in text else _ONLINE


def _names_a_secret(command: str, cwd: Path) -> bool:
    """The sandbox hides the usual places, but a key can lie anywhere."""
    return any(touch.path and is_secret(touch.path) for touch in effects_of(command, str(cwd)).touches)
