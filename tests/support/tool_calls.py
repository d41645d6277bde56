"""Makes one tool call through the real guards and gate, with no model in between."""

from tui_agent.agent.invocation import Invocation
from tui_agent.protocol.messages import ToolCall
from tui_agent.store.transcript import new_block_id


async def use(session, tool, /, **arguments):
    """Returns the call's finished row."""
    results, row = [], new_block_id()
    await Invocation(session.engine.host.shown, ToolCall(row, tool, arguments), row).run(results.append)
    return results[0].row
