"""`/team`, by which the user looks at a team and steers it."""

from datetime import datetime

from tui_agent.agent.agent import Agent
from tui_agent.agent.context import Context
from tui_agent.agent.tool import ToolDenied
from tui_agent.parallel.team.markdown import as_markdown
from tui_agent.parallel.team.panel import menu
from tui_agent.parallel.team.roster import USER, Teammate
from tui_agent.parallel.team.team import Team
from tui_agent.parallel.team.window import TeamWindow
from tui_agent.protocol.decisions import Choice, Option, PlanAsk
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.events import Presented, Toast
from tui_agent.protocol.menus import Page
from tui_agent.system.text import counted

MAIL_SHOWN = 500
_USAGE = (
    "Use /team alone, or with: open, interrupt or stop and a name; report, and a file to save it in; "
    "terms, menu, mail, pr, retry, resume or release."
)


async def run_team_command(context: Context, window: TeamWindow, team: Team, agent: Agent, arguments: str) -> None:
    roster = team.roster
    match arguments.split():
        case [] if _has_screen(context, team):
            await window.bring_up(team)
        case [] | ["menu"]:
            agent.emit(Presented(menu(team)))
        case ["open", "lead"]:
            context.host.show(team.lead)
        case ["open", name]:
            context.host.show(roster.bring_online(roster.named(name)))
        case ["interrupt", name]:
            if running := roster.agent(roster.named(name)):
                context.host.interrupt(running)
        case ["stop", name]:
            await _stop(team, agent, roster.named(name))
        case ["plan", number] if number.isdecimal():
            await _answer_plan(team, agent, int(number))
        case ["mail"]:
            letters = team.mailbox.letters(MAIL_SHOWN)
            lines = [
                f"{datetime.fromtimestamp(each.at):%H:%M} {each.sender} → {each.recipient}\n{each.content}"
                for each in letters
            ]
            agent.emit(Presented(Page("The team's mail", "\n\n".join(lines) or "There is none yet.")))
        case ["report"]:
            await team.reporter.look_up()
            agent.emit(Presented(Page("The team's work", _report(team))))
        case ["report", *_]:
            await team.reporter.look_up()
            _save_report(team, agent, arguments.strip().removeprefix("report").strip())
        case ["terms"]:
            await team.change_terms()
        case ["retry"]:
            agent.emit(Toast(f"Trying {counted(team.retry_held(), 'held landing')} again."))
        case ["resume"] if roster.all():
            try:
                await (team.change_terms() if team.job.is_paused else team.start())
            except ToolDenied:
                agent.emit(Toast("The team stays offline."))
        case ["release"]:
            if team.job.is_approved:
                raise UserError("The team is running. Stop a teammate to free its task.")
            freed = [team.let_go(mate, "the user released it") for mate in roster.all()]
            agent.transcript.notice("\n".join(filter(None, freed)) or "The team holds no task.")
        case _:
            raise UserError(_USAGE)


def _has_screen(context: Context, team: Team) -> bool:
    """A plan that waits is answered from the menu."""
    has_plan = any(each.kind == "plan" for each in team.mailbox.pending())
    return team.job.record is not None and not (context.options.headless or has_plan)


def _report(team: Team) -> str:
    done, left = team.reporter.progress()
    if not (done or left):
        return "It has taken no task yet."
    costs = team.reporter.costs()
    saving = "/team report FILE saves this as Markdown."
    return "\n".join([*map(str, done + left), "", f"Cost: {costs.parts_text} = {costs.total_text}", saving])


def _save_report(team: Team, agent: Agent, name: str) -> None:
    if not (standings := list(team.reporter.standings())):
        raise UserError("The team has taken no task yet, so there is nothing to save.")
    try:
        path = team.lead.workspace.locate(name.strip("\"'"))
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(as_markdown(team.job.record, standings, team.reporter.costs()))
    except FileExistsError:
        raise UserError(f"{name} already exists. Give another name.") from None
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot write {name}: {error}") from error
    agent.transcript.flash(f"Saved the team's report to {path}")


async def _stop(team: Team, agent: Agent, mate: Teammate) -> None:
    stop = Option("stop", f"Stop {mate.name}")
    detail = "Its task goes back on the board, and its lane is kept."
    answer = await agent.services.user.ask(
        agent, Choice(f"{stop.label}?", detail, (stop, Option("leave", "Let it work")))
    )
    if answer and answer.text == stop.id:
        await team.force_stop(mate)


async def _answer_plan(team: Team, agent: Agent, id: int) -> None:
    request = next((each for each in team.mailbox.pending() if each.id == id and each.kind == "plan"), None)
    if request is None:
        raise UserError(f"No plan {id} is waiting.")
    asker = team.roster.bring_online(team.roster.named(request.sender))
    if answer := await agent.services.user.ask(asker, PlanAsk(request.content)):
        team.mailbox.respond(id, USER, answer.choice != "no", answer.text)
