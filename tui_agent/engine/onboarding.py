"""What must be settled before the first prompt: trust in the folder, the flags, and a model to talk to."""

import asyncio
from collections.abc import Callable

from tui_agent.agent.agent import Agent
from tui_agent.config.connection import Connection, save_connection
from tui_agent.config.options import Options
from tui_agent.config.saving import save_user_setting
from tui_agent.engine.decisions import Decisions
from tui_agent.engine.faults import explain
from tui_agent.engine.setup import Setup
from tui_agent.models.anthropic import AnthropicProvider
from tui_agent.models.catalog import cost
from tui_agent.models.provider import ModelError, Request
from tui_agent.permissions.names import our_names
from tui_agent.protocol.decisions import Choice
from tui_agent.protocol.errors import UserError
from tui_agent.protocol.events import ConnectTried, Event, Toast
from tui_agent.protocol.messages import Message, Text, Usage
from tui_agent.protocol.ops import Connect
from tui_agent.store.conversations import Conversations

CONNECT_SECONDS = 45
TRUST, LEAVE_OUT = "Trust this folder", "Go on without these"


def trust_question(setup: Setup) -> Choice:
    held = setup.settings.withheld or ("whatever its settings, hooks and skills come to hold",)
    listed = "\n".join(f"• {each}" for each in held)
    detail = f"Trusting {setup.project.root} lets these run code or act for you:\n\n{listed}"
    return Choice("Do you trust this folder?", f"{detail}\n\nTrust it only if you know its source.", (LEAVE_OUT, TRUST))


async def settle_trust(setup: Setup, decisions: Decisions, emit: Callable[[Event], None]) -> None:
    withheld = setup.settings.withheld
    if setup.trusted or not withheld:
        return
    answer = await decisions.ask(None, trust_question(setup))
    if answer is None:
        emit(Toast(f"This folder is not trusted (see --trust). Left out: {'; '.join(withheld)}", "warning"))
    elif answer.text == TRUST:
        setup.trust_folder()


def first_conversation(options: Options, conversations: Conversations) -> str | None:
    """The one to resume, if any."""
    if options.resume:
        return conversations.find(options.resume)
    if options.start != "latest":
        return None
    if not (known := conversations.newest_first()):
        raise UserError("This project has no conversation to continue. Start one without -c.")
    return known[0].id


def check_flags(setup: Setup, lead: Agent) -> None:
    options = setup.options
    if options.headless and not setup.connection.is_set:
        raise UserError("There is no API key. Set ANTHROPIC_API_KEY, or run tui-agent without -p to enter one.")
    if options.max_budget_usd is not None and cost(lead.model, Usage()) is None:
        raise UserError(f"--max-budget-usd cannot be kept: the price of {lead.model} is unknown. Use --max-turns.")
    known = {tool.name for feature in lead.services.features for tool in feature.tools(lead)}
    if unknown := [name for name in options.tools or () if not known.intersection(our_names(name))]:
        lead.transcript.flash(
            f"--tools: there is no {', '.join(unknown)}. Known: {', '.join(sorted(known))}.", "warning"
        )


async def connect(op: Connect, setup: Setup, lead: Agent) -> None:
    """Saves a connection, and switches to it, only once the model has answered over it."""
    model = op.model.strip() or lead.model
    try:
        connection = Connection(api_key=op.key, base_url=op.base_url)
        if not connection.is_set:
            raise UserError("Enter a key, or the URL of a server that needs none.")
        provider = AnthropicProvider(connection)
        hello = Request(model, "Answer in one word.", (), [Message("user", (Text("Hello"),))], max_tokens=16)
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await provider.complete(hello, lambda delta: None)
        finally:
            await provider.close()
        save_connection(connection)
        if model != lead.model:
            save_user_setting("model", model)
        setup.reload()
    except TimeoutError:
        return lead.emit(ConnectTried(f"The server did not answer within {CONNECT_SECONDS} seconds."))
    except Exception as error:
        return lead.emit(ConnectTried(str(error) if isinstance(error, ModelError) else explain(error)))
    if setup.connection != connection:
        lead.transcript.flash("Saved. A flag, variable or .env will still win at the next launch.", "warning")
    setup.connection, setup.model = connection, model
    lead.services.provider = AnthropicProvider(connection)
    lead.services.windows.server = connection.url
    lead.report(model=model)
    return lead.emit(ConnectTried(None))
