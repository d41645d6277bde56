"""Any history, once made valid, passes the rules of each API."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support import api_rules, openai_rules
from tui_agent.agent.request import valid_messages
from tui_agent.config.connection import Connection
from tui_agent.models.anthropic_request import messages_body
from tui_agent.models.catalog import DEFAULT_MODEL, describe
from tui_agent.models.chat_request import chat_body
from tui_agent.models.openai_shapes import owner
from tui_agent.models.provider import Request
from tui_agent.models.responses_request import responses_body
from tui_agent.protocol.messages import Image, Message, Opaque, Text, ToolCall, ToolResult, ToolSpec

CHAT = Connection("key", base_url="http://127.0.0.1:1", provider="openai")
RESPONSES = Connection("key", base_url="http://127.0.0.1:1", provider="openai-responses")
WIRES = {
    "messages": (DEFAULT_MODEL, messages_body, api_rules.check),
    "chat": ("deepseek-chat", lambda r: chat_body(r, CHAT), lambda body: openai_rules.check_chat(body, "deepseek")),
    "responses": ("gpt-6-luna", lambda r: responses_body(r, RESPONSES), openai_rules.check_responses),
}
PICTURE = Image("image/png", "aGk=", 1, 1, "a.png")
# Anthropic's thinking is signed for one conversation, so it cannot be made up here.
THOUGHTS = [
    Opaque("another server", {"type": "thinking"}),
    Opaque(owner(CHAT), {"details": [], "field": "reasoning_content", "thinking": "Hm."}),
]
REASONING = Opaque(owner(RESPONSES), {"type": "reasoning", "summary": [], "encrypted_content": api_rules.digest("")})

texts = st.sampled_from(["", " \n", "word", "\u2028é", "lone \ud800"])
ids = st.sampled_from(["", "a", "a", "b", "a.b", "a_1", "é", "x" * 41, "x" * 42])
parts = st.one_of(
    st.builds(Text, texts),
    st.sampled_from([PICTURE, *THOUGHTS]),
    st.builds(ToolCall, ids, st.just("bash"), st.sampled_from([{}, {"é": ["\n", None]}])),
    st.builds(ToolResult, ids, texts, st.booleans(), images=st.sampled_from([(), (PICTURE,)])),
)
messages = st.builds(Message, st.sampled_from(["user", "assistant"]), st.lists(parts, max_size=5).map(tuple))
# A reply keeps this format's reasoning only together with the item that it led to, which may be blank.
led_to = st.lists(st.sampled_from([Text("So."), Text(" "), ToolCall("a", "bash", {})]), min_size=1, max_size=3)
reasoned = led_to.map(lambda items: Message("assistant", tuple(part for item in items for part in (REASONING, item))))
histories = st.lists(messages | reasoned, min_size=2, max_size=8)


@pytest.mark.parametrize("wire", WIRES)
@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(histories)
@example([Message("assistant", (Text("So."), REASONING, Text(" "), THOUGHTS[0]))])
def test_any_history_becomes_a_request_that_the_api_takes(wire, history):
    model, build, check = WIRES[wire]
    tools = [ToolSpec("bash", "Run a command", {"type": "object"})]
    body = build(Request(model, "Be brief.", tools, valid_messages(history), info=describe(model)))
    check(json.loads(json.dumps(body, ensure_ascii=False).encode()))
