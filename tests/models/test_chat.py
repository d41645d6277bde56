import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.openai_servers import ChatServer, raw_chunk, raw_data
from tests.support.scripted_server import END_EARLY, Reply, Status, call, stream_error, think
from tui_agent.models.provider import Failure, ModelError
from tui_agent.models.think_tags import ThinkTags
from tui_agent.protocol.messages import Message, Text, ToolCall, ToolResult, Usage

HELLO = Message("user", (Text("hello"),))


@pytest.fixture
def api():
    with ChatServer() as server:
        yield server
    assert server.violations == []


def piece(arguments=None, name=None, **fields):
    return raw_chunk(tool_calls=[fields | {"function": {"name": name, "arguments": arguments}}])


def answered(message):
    return [HELLO, message, Message("user", tuple(ToolResult(each.id, "ok") for each in message.calls))]


ONE, TWO = '{"n": 1}', '{"n": 2}'
TWO_CALLS = {
    "interleaved": [
        *(piece('{"n"', "look", index=index, id=f"c{index}") for index in (0, 1)),
        *(piece(f": {index + 1}}}", index=index) for index in (1, 0)),
    ],
    "all at index 0": [piece(ONE, "look", index=0, id="a"), piece(TWO, "look", index=0, id="b")],
    "objects": [piece({"n": n}, "look", index=n, id=f"c{n}") for n in (1, 2)],
    "no id or index": [piece("", "look"), piece(ONE), piece('{"n"', "look"), piece(": 2}")],
    "one id for both": [piece(ONE, "look", index=0, id="a"), piece(TWO, "look", index=1, id="a")],
    "name on each fragment": [
        *(piece(text, "look", index=0, id="a") for text in ('{"n"', ": 1}", "")),
        piece(TWO, "look", index=1, id="b"),
    ],
}


@pytest.mark.parametrize("quirk", TWO_CALLS)
async def test_calls_are_told_apart_however_they_arrive(ask, quirk):
    done = await ask(Reply(*TWO_CALLS[quirk], stop="stop"))
    assert [(each.name, each.input) for each in done.message.calls] == [("look", {"n": 1}), ("look", {"n": 2})]
    assert (done.stop_reason, len({each.id for each in done.message.calls})) == ("tool_use", 2)


async def test_an_empty_finish_reason_and_empty_arguments_are_accepted(api, ask):
    [made] = (await ask([piece("", "look", index=0), raw_chunk(finish=""), END_EARLY])).message.calls
    assert (made.input, made.fault) == ({}, None)
    with pytest.raises(ModelError, match="ended early"):
        await ask([raw_chunk(content="Hal", finish=""), END_EARLY])


async def test_no_call_runs_after_the_length_limit(ask):
    done = await ask(Reply(call("look"), call("look"), stop="max_tokens"))
    assert [each.fault for each in done.message.calls] == ["cut", "cut"]


@pytest.mark.parametrize("dialect", ["deepseek", "llama.cpp", "ollama", "vllm", "openrouter"])
async def test_reasoning_goes_back_in_the_field_it_came_in(api, ask, dialect):
    api.dialect, deltas = dialect, []
    done = await ask(Reply(think("Let me see."), call("look"), chunk=3), on_delta=deltas.append)
    assert "".join(delta.text for delta in deltas if delta.kind == "thinking") == "Let me see."
    await ask("ok", messages=answered(done.message))
    assert api.requests[-1]["messages"][1]["content"][0] == {"type": "thinking", "thinking": "Let me see."}


async def test_one_servers_reasoning_does_not_go_to_another_of_the_same_format(ask, connect):
    done = await ask([think("Private."), call("look")])
    with ChatServer("openai") as second:
        second.script("ok")
        await ask(provider=connect(url=second.url), messages=answered(done.message))
    assert "Private." not in str(second.bodies)


async def test_deepseek_gets_its_field_on_calls_that_have_no_reasoning(api, ask):
    api.dialect = "deepseek"
    foreign = Message("assistant", (ToolCall("a", "look", {}),))
    await ask("ok", model="deepseek-flash", messages=answered(foreign), effort="medium", max_tokens=50)
    assert (api.bodies[0]["reasoning_effort"], api.bodies[0]["max_tokens"]) == ("high", 50)


async def test_a_new_gpt_gets_tools_without_reasoning(api, ask):
    api.dialect = "openai"
    await ask("ok", model="gpt-6-luna", effort="high", max_tokens=50, may_call_tools=False)
    [body] = api.bodies
    assert (body["reasoning_effort"], body["max_completion_tokens"], body["tool_choice"]) == ("none", 50, "none")


async def test_think_tags_are_reasoning_only_at_the_start(ask):
    done = await ask(Reply("\n<think>a < b</think>\n\nUse <think> tags. <", chunk=2))
    assert done.message.parts[0].payload["thinking"] == "a < b"
    assert done.message.text == "Use <think> tags. <"


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</th", "<th", "ink>", "a", " "]), max_size=8))
def test_think_tags_part_the_same_however_the_text_is_split(pieces):
    def parted(pieces):
        tags = ThinkTags()
        found = [*(each for piece in pieces for each in tags.feed(piece)), *tags.flush()]
        return ["".join(text for kind, text in found if kind == wanted).strip() for wanted in ("thinking", "text")]

    assert parted(pieces) == parted(["".join(pieces)]) == parted("".join(pieces))


@pytest.mark.parametrize("cached", [{"prompt_tokens_details": {"cached_tokens": 70}}, {"prompt_cache_hit_tokens": 70}])
async def test_cached_tokens_are_not_counted_twice(ask, cached):
    done = await ask(Reply("ok", usage={"prompt_tokens": 100, "completion_tokens": 5} | cached))
    assert done.usage == Usage(input=30, output=5, cache_read=70)


def refusal(status=400, **error):
    return Status(status, body={"error": error})


@pytest.mark.parametrize(
    ("reply", "window"),
    [
        (refusal(message="Your input exceeds the context window of this model."), None),
        (refusal(message="Too big.", code="context_length_exceeded"), None),
        (Status(400, body={"error": "prompt too long; exceeded max context length by 9 tokens"}), None),
        (refusal(type="exceed_context_size_error", message="No.", n_prompt_tokens=9000, n_ctx=8192), 8192),
        (Status(400, body={"object": "error", "message": "This model's maximum context length is 4096 tokens."}), 4096),
        (raw_data(error={"code": 400, "message": "This endpoint's maximum context length is 32768 tokens."}), 32768),
        (raw_data(object="error", code=400, message="the request exceeds the available context size"), None),
    ],
)
async def test_each_way_of_saying_too_long_is_understood(ask, reply, window):
    with pytest.raises(ModelError) as caught:
        await ask(reply)
    assert (caught.value.failure, caught.value.window) == (Failure.TOO_LONG, window)


@pytest.mark.parametrize(
    ("reply", "failure", "said"),
    [
        (refusal(429, code="insufficient_quota", message="No quota."), Failure.FATAL, "Add credit"),
        (raw_data(error={"code": 402, "message": "Pay."}), Failure.FATAL, "Add credit"),
        (raw_data(error={"code": 429, "message": "Failed", "metadata": {"raw": "Slow"}}), Failure.RATE_LIMITED, "Slow"),
        (
            refusal(401, message="test-key is wrong"),
            Failure.FATAL,
            "[key] is wrong). Enter one with /login, or set OPE",
        ),
        (refusal(500, message="tools param requires --jinja flag"), Failure.FATAL, "cannot call tools"),
        (refusal(message="To use function tools, use /v1/responses."), Failure.FATAL, "openai-responses"),
        (refusal(message="An image was expected."), Failure.FATAL, "refused the request"),
        (["a", stream_error()], Failure.SERVER, "Overloaded"),
        (Reply("a", stop="insufficient_system_resource"), Failure.SERVER, "insufficient"),
        (raw_chunk(content=7), Failure.STREAM, "could not be read"),
        (Status(200), Failure.FATAL, "Chat Completions"),
    ],
)
async def test_a_failure_is_classified(api, ask, reply, failure, said):
    with pytest.raises(ModelError) as caught:
        await ask(reply)
    assert (caught.value.failure, len(api.bodies)) == (failure, 1)
    assert said in str(caught.value)


async def test_nothing_from_the_sdks_own_variables_reaches_another_server(api, ask, connect, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "hush")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Secret: hush")
    api.key = None
    await ask("ok", provider=connect(key=None))
    assert "hush" not in str(api.headers)
    assert "authorization" not in api.headers[0]
