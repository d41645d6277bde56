"""The page that /context shows."""

from collections import Counter

from tui_agent.agent.agent import Agent
from tui_agent.features.compaction.shorten import CARRIED_TAG, SUMMARY_TAG, has_tag
from tui_agent.features.compaction.sizes import FULL_AT, measure, part_size, prompt_of, text_size, tools_size
from tui_agent.protocol.menus import Page
from tui_agent.protocol.messages import Message, Opaque, Part, Text, ToolCall, ToolResult

_LABEL_WIDTH = 22
_BAR_WIDTH = 28


def context_page(agent: Agent) -> Page:
    prompt, used = prompt_of(agent), measure(agent)
    fixed: Counter[str] = Counter()
    for title, text in prompt.sections:
        fixed[title] += text_size(text)
    fixed[f"Tools ({len(prompt.tools)})"] = tools_size(prompt.tools)
    messages: Counter[str] = Counter()
    for message in agent.history.messages:
        for part in message.parts:
            messages[_kind(message, part)] += part_size(part)
    messages["Not yet sent"] = sum(text_size(item.text) for item in agent.inbox.items())
    return draw(agent.window, used, {"Prompt": fixed, "Messages": messages})


def draw(window: int, used: int, groups: dict[str, Counter[str]]) -> Page:
    """The estimates in `groups` are scaled, so that they add up to `used`."""
    estimated = sum(group.total() for group in groups.values())
    lines = [
        f"{used:,} of {window:,} tokens. Compaction starts at {int(window * FULL_AT):,}.",
        _row("Window", used, used / window, "░"),
    ]
    for title, group in groups.items():
        if group.total():
            lines += ["", title]
        for label, tokens in (+group).most_common():
            lines.append(_row(f"  {label}", round(used * tokens / estimated), tokens / estimated, " "))
    return Page(
        "Context", "\n".join([*lines, "", "Parts are estimates, as shares of what is in use. /compact frees room."])
    )


def _row(label: str, tokens: int, share: float, track: str) -> str:
    bar = "█" * min(round(share * _BAR_WIDTH), _BAR_WIDTH) or "▏"
    return f"{label:<{_LABEL_WIDTH}.{_LABEL_WIDTH}} {tokens:>9,} {share:>4.0%}  {bar:{track}<{_BAR_WIDTH}}".rstrip()


def _kind(message: Message, part: Part) -> str:
    match part:
        case ToolCall():
            return "Tool calls"
        case ToolResult():
            return "Tool results"
        case Opaque():
            return "Thinking"
        case Text(by_user=True):
            return "Your prompts"
    if has_tag(message, SUMMARY_TAG):
        return "Summary"
    if has_tag(message, CARRIED_TAG):
        return "Carried over"
    return "Replies" if message.role == "assistant" else "Notes and files"
