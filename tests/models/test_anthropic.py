import asyncio
import threading

import pytest

from tests.support.scripted_server import DROP, Reply, call, hold, raw_call, raw_event, redacted, think
from tui_agent.models.catalog import KNOWN_MODELS
from tui_agent.models.provider import Delta
from tui_agent.protocol.messages import Message, Opaque, Text, ToolCall, ToolResult, Usage

HELLO = Message("user", (Text("hello"),))


def answered(completion, text="seen"):
    results = tuple(ToolResult(each.id, text) for each in completion.message.calls)
    return [completion.message, Message("user", results or (Text("go on"),))]


async def test_a_reply_streams_and_replays_whole_and_in_order(api, ask):
    deltas = []
    usage = {"input_tokens": 1, "output_tokens": 2, "cache_read_input_tokens": 3, "cache_creation_input_tokens": None}
    reply = Reply(think("hmm"), redacted(), "森🦊 runs", call("look", at="é"), chunk=4, usage=usage)
    done = await ask(reply, on_delta=deltas.append)
    assert deltas == [
        Delta(0, "thinking", "hmm"),
        Delta(2, "text", "森🦊 r"),
        Delta(2, "text", "uns"),
        Delta(3, "call", "look"),
    ]
    assert (done.stop_reason, done.usage, done.message.calls[0].input) == ("tool_use", Usage(1, 2, 3, 0), {"at": "é"})
    await ask("ok", messages=[HELLO, *answered(done)])
    replayed = [block["type"] for block in api.requests[1]["messages"][1]["content"]]
    assert replayed == ["thinking", "redacted_thinking", "text", "tool_use"]
    assert len(api.connections) == 1


async def test_blank_text_and_unsigned_thinking_are_dropped(ask):
    done = await ask(Reply("", "\n", think("half", signed=False), stop="max_tokens"))
    assert (done.message.parts, done.stop_reason) == ((), "max_tokens")


@pytest.mark.parametrize("arguments", ['{"path":"ode.txt","content":"fir', "", "{}"])
@pytest.mark.parametrize("stop", ["max_tokens", "model_context_window_exceeded"])
async def test_the_call_at_which_a_reply_stops_is_marked_cut(ask, arguments, stop):
    done = await ask(Reply(call("look", n=1), raw_call("look", arguments), stop=stop))
    assert [(each.input, each.fault) for each in done.message.calls] == [({"n": 1}, None), ({}, "cut")]
    assert done.stop_reason == ("max_tokens" if stop == "max_tokens" else "context_full")


@pytest.mark.parametrize(
    "arguments", ['{"a": }', "[1]", '{"a": NaN}', '{"a": 1e999}', pytest.param("[" * 9999, id="[")]
)
async def test_a_malformed_call_is_marked_and_can_be_replayed(ask, arguments):
    done = await ask(raw_call("look", arguments))
    assert [(each.input, each.fault) for each in done.message.calls] == [({}, "malformed")]
    await ask("ok", messages=[HELLO, *answered(done)])


async def test_missing_illegal_and_repeated_ids_are_replaced(ask):
    messages = [HELLO]
    for _ in range(2):
        done = await ask([raw_call("look", "", id=each) for each in ("a", "a", "", "x.y:0")], messages=messages)
        messages += answered(done)
    await ask("ok", messages=messages)
    ids = [each.id for message in messages for each in message.calls]
    assert (ids[0], len(set(ids))) == ("a", 8)


async def test_lone_surrogates_are_cleaned_both_ways(api, ask):
    reply = Reply("\ud83e\udd8a\udc80", call("look", at="\ud800"), chunk=1)
    done = await ask(reply, messages=[Message("user", (Text("a\udcffb"),))])
    assert api.last_text() == "a?b"
    assert (done.message.text, done.message.calls[0].input) == ("🦊\ufffd", {"at": "\ufffd"})


async def test_overlapping_blocks_and_stray_events_are_tolerated(ask):
    events = [
        raw_event("content_block_stop", index=7),
        raw_event("content_block_start", index=0, content_block={"type": "text", "text": "a"}),
        raw_event("content_block_start", index=1, content_block={"type": "tool_use", "id": "t", "name": "look"}),
        raw_event("content_block_delta", index=0, delta={"type": "text_delta", "text": "b"}),
        raw_event("content_block_delta", index=0, delta={"type": "later_delta"}),
        raw_event("later_event"),
    ]
    done = await ask(Reply(*events, stop="end_turn"))
    assert (done.message.parts, done.stop_reason) == ((Text("ab"), ToolCall("t", "look", {})), "tool_use")


async def test_a_refusal_discards_the_output_and_gives_the_reason(ask):
    details = {"category": "cyber", "explanation": "No."}
    done = await ask(Reply("Sure", call("look"), stop="refusal", stop_details=details))
    assert (done.message.parts, done.stop_reason, done.refusal) == ((), "refusal", "cyber: No.")


@pytest.mark.parametrize("ending", [DROP, hold(threading.Event())])
async def test_a_finished_reply_counts_whatever_the_connection_does_next(ask, ending):
    assert (await ask(["whole", raw_event("message_stop"), ending])).message.text == "whole"


async def test_every_model_gets_settings_that_it_accepts(api, ask):
    for model in (*KNOWN_MODELS, "claude-opus-4-5", "claude-opus-4-8"):
        await ask("ok", model=model, effort="max")
        assert "thinking" in api.requests[-1]
        await ask("ok", model=model, max_tokens=16, may_call_tools=False)
        assert (api.requests[-1]["max_tokens"], api.requests[-1]["tool_choice"]) == (16, {"type": "none"})
    assert api.requests[0]["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert api.requests[0]["output_config"] == {"effort": "max"}
    await ask("ok", model="local", system="", tools=[], may_call_tools=False)
    assert api.requests[-1].keys() == {"model", "max_tokens", "stream", "messages"}


async def test_another_providers_blocks_are_not_sent(api, ask):
    await ask("ok", messages=[HELLO, Message("assistant", (Opaque("other", {"x": 1}), Text("hi"))), HELLO])
    assert api.requests[0]["messages"][1]["content"] == [{"type": "text", "text": "hi"}]


async def test_each_round_reads_all_of_the_last_from_the_cache_however_many_blocks_it_added(ask):
    messages, sent = [Message("user", (Text("long " * 1000),))], 0
    for pairs in (1, 30, 1, 1):
        done = await ask([think("so"), *["and", call("look")] * pairs], messages=messages)
        assert done.usage.cache_read == sent
        sent = done.usage.total - done.usage.output
        messages += answered(done)


async def test_a_url_needs_no_key_and_nothing_is_taken_from_the_machine(api, ask, connect, monkeypatch):
    api.key = None
    for name in ("API_KEY", "AUTH_TOKEN", "PROFILE"):
        monkeypatch.setenv(f"ANTHROPIC_{name}", "ambient")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{api.url}/ambient")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: ambient")
    await ask("ok", provider=connect(key=None, url=f"{api.url}/v1/"))
    assert "authorization" not in api.headers[0]
    assert "ambient" not in str(api.headers[0])


async def test_cancelling_closes_the_connection_and_the_next_call_works(api, ask):
    streaming = asyncio.Event()
    task = asyncio.create_task(ask(["a", hold(threading.Event())], on_delta=lambda _: streaming.set()))
    await streaming.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await asyncio.to_thread(api.client_left.wait, 30)
    assert (await ask("again")).message.text == "again"


async def test_cancelling_does_not_wait_for_the_sdk_to_load(api, ask, connect, monkeypatch):
    provider, loading, may_finish = connect(), threading.Event(), threading.Event()
    load = provider._load
    monkeypatch.setattr(provider, "_load", lambda future: (loading.set(), may_finish.wait(), load(future)))
    cancelled, patient = (asyncio.create_task(ask(provider=provider)) for _ in range(2))
    await asyncio.to_thread(loading.wait)
    cancelled.cancel()
    with pytest.raises(asyncio.CancelledError):
        await cancelled
    api.script("ok")
    may_finish.set()
    assert (await patient).message.text == "ok"
