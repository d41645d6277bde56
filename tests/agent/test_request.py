import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tui_agent.agent.request import GrowingRequest, valid_messages
from tui_agent.models.anthropic_request import messages_body
from tui_agent.models.encoding import encoded
from tui_agent.models.provider import Request
from tui_agent.protocol.messages import Message, Opaque, Text, ToolCall, ToolResult, ToolSpec

texts = st.sampled_from(["", " \n", "word", "\u2028é", "lone \ud800"])
ids = st.sampled_from(["", "a", "a", "b", "a.b", "a_1"])
parts = st.one_of(
    st.builds(Text, texts),
    st.just(Opaque("anthropic", {"type": "thinking"})),
    st.builds(ToolCall, ids, st.just("bash"), st.just({})),
    st.builds(ToolResult, ids, texts, st.booleans()),
)
histories = st.lists(st.builds(Message, st.sampled_from(["user", "assistant"]), st.lists(parts).map(tuple)))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(histories)
def test_any_history_becomes_a_valid_request(history):
    messages = valid_messages(history)

    assert [message.role for message in messages] == ["user", *["assistant", "user"] * (len(messages) // 2)]
    sent = [call.id for message in messages for call in message.calls]
    assert len(set(sent)) == len(sent)
    assert all(id.replace("_", "x").isalnum() for id in sent)
    for before, message in zip([Message("assistant", ()), *messages], messages, strict=False):
        assert any(not isinstance(part, Opaque) for part in message.parts)
        results = [part for part in message.parts if isinstance(part, ToolResult)]
        assert [result.call_id for result in results] == [call.id for call in before.calls]
        assert list(message.parts[: len(results)]) == results
        assert all(part.text.encode().strip() for part in message.parts if isinstance(part, Text | ToolResult))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(histories, histories)
def test_what_was_sent_never_changes_once_the_model_has_answered(history, later):
    history = [*history, Message("user", (Text("Go."),))]
    sent = valid_messages(history)
    assert valid_messages([*history, Message("assistant", (Text("Yes."),)), *later])[: len(sent)] == sent


@settings(derandomize=True, deadline=None, max_examples=60)
@given(histories, histories)
def test_a_request_that_grew_has_the_bytes_of_one_built_afresh(first, second):
    growing = GrowingRequest()
    for epoch in (first, second):
        history = []
        for message in epoch:
            history.append(message)
            grown = messages_body(Request("claude-x", "Be brief.", (), growing.messages(history)))
            fresh = messages_body(Request("claude-x", "Be brief.", (), valid_messages(history)))
            assert encoded(grown) == json.dumps(fresh, ensure_ascii=False, separators=(",", ":")).encode()


def test_a_round_builds_and_encodes_only_the_end_of_the_history():
    growing, history, bodies, tools = GrowingRequest(), [], [], [ToolSpec("bash", "Runs it.", {"type": "object"})]
    for number in range(10):
        history += [Message("assistant", (ToolCall(f"c{number}", "bash", {}),))]
        history += [Message("user", (ToolResult(f"c{number}", "ok"),))]
        body = messages_body(Request("claude-x", "", tools, growing.messages(history)))
        bodies.append(body["tools"] + body["messages"])
    before, now = bodies[-2][:-3], bodies[-1]
    assert len(before) == 17 and all(old.json is new.json for old, new in zip(before, now, strict=False))
