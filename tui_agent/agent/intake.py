"""Moves what waits in the inbox into the history."""

from collections.abc import Sequence

from tui_agent.agent.agent import Agent
from tui_agent.agent.ending import TurnStopped
from tui_agent.agent.feature import PromptRefused
from tui_agent.agent.prompt import current_prompt
from tui_agent.protocol.display import UserSaid
from tui_agent.protocol.events import DraftOffered
from tui_agent.protocol.messages import Message, Text
from tui_agent.store.inbox import Item
from tui_agent.store.transcript import new_block_id


async def screen_prompts(agent: Agent, *, turn_starts: bool) -> list[Item]:
    """Shows the user's waiting prompts to the features, and returns those that none refused."""
    accepted, refusal = [], None
    for item in agent.inbox.items():
        if item.typed is None or (item.waits and not turn_starts):
            continue
        try:
            for feature in agent.services.features:
                await feature.on_prompt(agent, item.typed)
            accepted.append(item)
        except PromptRefused as error:
            if refusal:
                agent.transcript.notice(refusal, "warning")
            refusal = f"Not sent: {error}"
            agent.inbox.remove([item])
            agent.emit(DraftOffered(agent.id, item.typed))
    if refusal and turn_starts and not accepted:
        raise TurnStopped(refusal)
    if refusal:
        agent.transcript.notice(refusal, "warning")
    return accepted


def take_inbox(agent: Agent, prompts: Sequence[Item] = (), *, turn_starts: bool = False) -> None:
    """Delivers the screened prompts and the app's own notes, in the transaction that removes them from the inbox."""
    due = [
        item
        for item in agent.inbox.items()
        if item in prompts or (item.typed is None and (turn_starts or not item.waits))
    ]
    if not due:
        return
    current_prompt(agent)
    with agent.services.store.transaction():
        for item in due:
            entry = agent.history.append(Message("user", (Text(item.text, by_user=item.typed is not None),)))
            if item.typed is not None:
                agent.transcript.show(UserSaid(new_block_id(), item.typed), entry)
        agent.inbox.remove(due)
    delivered = [item.typed for item in prompts]
    agent.report(queued=tuple(text for text in agent.status.queued if text not in delivered))
