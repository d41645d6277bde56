"""What single servers and families of models need, each against a scripted server that insists on it."""

import json

import pytest

from tests.support.openai_servers import ChatServer, ResponsesServer, raw_chunk
from tests.support.proxy import proxying
from tests.support.scripted_server import Reply, ScriptedServer, Status, call, raw_call, think
from tui_agent.config.address import proxy_for
from tui_agent.config.connection import Connection
from tui_agent.models.anthropic_request import messages_body
from tui_agent.models.encoding import encoded
from tui_agent.models.openai_shapes import merged_details
from tui_agent.models.optional import remove_blamed
from tui_agent.models.provider import Failure, ModelError, Request
from tui_agent.models.sdk_provider import SdkProvider
from tui_agent.protocol.messages import Message, Text, ToolCall, ToolResult, ToolSpec
from tui_agent.protocol.servers import server_at

HELLO = Message("user", (Text("hello"),))
FOREIGN = Message("assistant", (ToolCall("toolu_01", "look", {}),))
on_messages = pytest.mark.parametrize("api", [ScriptedServer], indirect=True)
on_responses = pytest.mark.parametrize("api", [ResponsesServer], indirect=True)


@pytest.fixture
def api(request):
    with getattr(request, "param", ChatServer)() as server:
        yield server
    assert server.violations == []


def answered(message, *more):
    return [message, Message("user", (*(ToolResult(each.id, "ok") for each in message.calls), *more))]


def calls_in(body):
    return [each for message in body["messages"] for each in message.get("tool_calls", ())]


async def test_no_server_gets_a_pattern_or_a_length_but_both_are_still_checked(any_server, launch):
    any_server.script(
        [call("todo", items=[{"content": " ", "status": "pending"}]), call("web_fetch", url="x" * 8001)], "No."
    )
    await (await launch(environment=any_server.environment, provider=any_server.provider)).say("go")
    tools = json.dumps(any_server.requests[0]["tools"])
    assert '"maxLength"' not in tools and '"pattern": "' not in tools and '"pattern": {' in tools
    blank, long = (each["content"] for each in any_server.results())
    assert "should match pattern" in blank and "at most 8000" in long


def test_a_schema_loses_only_those_keywords():
    word = {"type": "string", "default": {"pattern": "a"}}
    bounded = word | {"pattern": "a", "maxLength": 1}

    def holding(inner):
        return {"properties": {"maxLength": {"anyOf": [inner]}}, "$defs": {"pattern": {"items": inner}}}

    assert ToolSpec("a", "", holding(bounded)).sent_schema == holding(word)


async def test_claude_gets_cache_marks_in_chat_completions_and_other_models_do_not(api, ask):
    history = [HELLO, *answered(FOREIGN)]
    await ask("ok", model="anthropic/claude-opus-5.6", messages=history)
    await ask("ok", model="qwen3", messages=history)
    marked = [[each["role"] for each in body["messages"] if "cache_control" in str(each)] for body in api.bodies]
    assert marked == [["system", "user", "tool"], []]


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.5}, 0.5),
        ({"cost": 0}, 0),
        ({"cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2.5),
        ({"cost": {"total": 9}}, 4),
    ],
)
async def test_a_reported_cost_beats_the_table(api, launch, usage, cost):
    api.script(Reply("ok", usage={"prompt_tokens": 0, "completion_tokens": 200_000} | usage))
    session = await launch(environment=api.environment)
    await session.say("go")
    assert session.status.cost == cost


async def test_openrouter_searches_with_its_own_tool(api, ask, connect, monkeypatch):
    api.dialect, found = "openrouter", {"url_citation": {"url": "https://docs.test", "title": "Docs"}}
    monkeypatch.setattr(Connection, "server", server_at("openai", "https://openrouter.ai"))
    provider = connect(url=f"{api.url}/v1")
    done = await ask(
        [raw_chunk(annotations=[found]), "So."],
        provider=provider,
        model="openai/gpt-6.3-astra",
        tools=(),
        searches=True,
    )
    assert (api.bodies[0]["tools"], done.sources) == (
        [{"type": "openrouter:web_search"}],
        (("https://docs.test", "Docs"),),
    )


async def test_streamed_reasoning_goes_back_as_one_signed_block(api, ask):
    api.dialect = "openrouter"
    done = await ask(Reply(think("One thought."), think("Another."), call("look"), chunk=3))
    await ask("ok", messages=[HELLO, *answered(done.message)])
    assert [each["text"] for each in api.bodies[-1]["messages"][2]["reasoning_details"]] == ["One thought.", "Another."]
    sealed = [{"type": "reasoning.encrypted", "data": each} for each in "ab"]
    assert merged_details(sealed) == sealed


async def test_gemini_gets_its_signature_back_and_a_stand_in_for_another_models_call(api, ask):
    api.dialect, history = "gemini", [HELLO, *answered(FOREIGN)]
    history += answered((await ask([call("look"), call("look")], model="gemini-3.8-flash", messages=history)).message)
    await ask("ok", model="gemini-3.8-flash", messages=history)
    foreign, first, second = (str(each.get("extra_content")) for each in calls_in(api.bodies[-1]))
    assert "skip_" in foreign and "thought_signature" in first and "skip_" not in first and second == "None"


async def test_an_error_in_a_list_is_unwrapped(api, ask):
    api.dialect = "gemini"
    with pytest.raises(ModelError, match=r"refused the key \(400: Please pass a valid API key\)"):
        await ask(Status(400, message="Please pass a valid API key"))


async def test_mistral_reasons_in_a_list_and_gets_its_own_ids_and_order(api, ask):
    api.dialect, history = "mistral", [HELLO, *answered(FOREIGN, Text("A reminder."))]
    done = await ask(
        Reply(think("Let me see."), "So.", call("look"), chunk=4), model="magistral-small", messages=history
    )
    await ask("ok", model="magistral-small", messages=history + answered(done.message))
    thought, text, made = api.requests[-1]["messages"][-2]["content"]
    assert (thought["thinking"], text["text"], made["id"]) == ("Let me see.", "So.", done.message.calls[0].id)


@pytest.mark.parametrize("given", ["functions.look:7", "../a|b", "x" * 300], ids=len)
async def test_an_id_goes_back_as_given_but_only_to_its_own_model(api, ask, given):
    done = await ask(raw_call("look", "{}", id=given), model="one")
    for model in ("one", "other"):
        await ask("ok", model=model, messages=[HELLO, *answered(done.message)])
    own, others = (calls_in(body)[0]["id"] for body in api.bodies[1:])
    assert own == given and others == done.message.calls[0].id and others.startswith("call_")


async def test_kimi_gets_every_id_in_its_own_form(api, ask):
    history, model = [HELLO, *answered(FOREIGN)], "moonshotai/Kimi-K2.7"
    history += answered((await ask(raw_call("look", "{}", id="functions.look:0"), model=model)).message)
    await ask("ok", model=model, messages=history)
    assert [each["id"] for each in calls_in(api.bodies[-1])] == ["functions.look:0", "functions.look:1"]


@pytest.mark.parametrize(
    ("said", "window"),
    [
        ("The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)", 1048575),
        ("Input is too long for requested model.", None),
        ("Please reduce the length of the messages or completion", None),
        ("The input (210000 tokens) is longer than the model's context length (200000 tokens)", 200000),
        ("Your request exceeded model token limit: 262144", 262144),
        ("invalid params, context window exceeds limit", None),
        ("Range of input length should be [1, 129024]", 129024),
        ("prompt token count of 12000 exceeds the limit of 8000", 8000),
    ],
)
async def test_more_ways_of_saying_too_long(ask, said, window):
    with pytest.raises(ModelError) as caught:
        await ask(Status(400, message=said))
    assert (caught.value.failure, caught.value.window) == (Failure.TOO_LONG, window)


@pytest.mark.parametrize(
    ("api", "model", "field", "said"),
    [
        (
            ResponsesServer,
            "gpt-6-luna",
            "summary",
            "Your organization must be verified to generate reasoning summaries.",
        ),
        (
            ScriptedServer,
            "claude-opus-5-6",
            "eager_input_streaming",
            "tools.0.custom.eager_input_streaming: Extra inputs",
        ),
        (ScriptedServer, "other", "output_config", "This model does not support the effort parameter."),
        (ChatServer, "claude-opus-5-6", "cache_control", "Unknown parameter: 'messages[0].content[0].cache_control'."),
        (ChatServer, "other", "stream_options", "extra_forbidden: body, stream_options"),
    ],
    indirect=["api"],
)
async def test_a_refused_optional_field_costs_one_request(api, ask, model, field, said):
    api.unknown_fields = {field: said}
    first, second = [await ask("ok", model=model, effort="low") for _ in range(2)]
    assert (first.message.text, second.message.text, api.refusals, second.losses) == ("ok", "ok", 1, ())
    assert bool(first.losses) == (field in ("summary", "output_config", "cache_control"))


def test_a_refused_field_leaves_one_request_and_stays_in_those_that_share_its_tools():
    request = Request("claude-x", "", [ToolSpec("mcp__look", "Looks.", {"type": "object"}, is_fitted=True)], [HELLO])
    refused, other = messages_body(request), messages_body(request)
    assert b"eager" in encoded(refused) and remove_blamed(refused, "eager_input_streaming: Extra inputs")
    assert b"eager" not in encoded(refused) and other["tools"][0]["eager_input_streaming"]


async def test_a_field_that_was_blamed_in_vain_is_kept(api, ask):
    with pytest.raises(ModelError, match="effort"):
        await ask(*[Status(400, message="Make an effort.")] * 2, model="other", effort="low")
    await ask("ok", model="other", effort="low")
    assert ["reasoning_effort" in body for body in api.bodies] == [True, False, True]


@on_responses
@pytest.mark.parametrize(("model", "effort"), [("openai/gpt-6.3-astra", None), ("gpt-6-luna", "high")])
async def test_a_gpt_that_must_reason_goes_over_a_gateways_responses_api(api, ask, model, effort):
    gateway = SdkProvider(Connection(api.key, base_url=api.url, provider="openai"))
    await ask("ok", provider=gateway, model=model, effort=effort)
    await gateway.close()
    assert api.bodies[0]["reasoning"].get("effort") == effort


async def test_astra_is_never_told_not_to_reason(api, ask):
    await ask("ok", model="gpt-6.3-astra")
    assert "reasoning_effort" not in api.bodies[0]


@on_messages
async def test_an_effort_that_a_model_lacks_is_lowered_and_tool_input_is_streamed(api, ask):
    await ask("ok", model="claude-sonnet-4-6", effort="xhigh")
    [body] = api.requests
    assert (body["output_config"]["effort"], body["tools"][0]["eager_input_streaming"]) == ("high", True)


@pytest.mark.parametrize("api", [ScriptedServer, ChatServer], indirect=True)
@pytest.mark.parametrize(
    ("variable", "scheme"), [("HTTP_PROXY", "http"), ("ALL_PROXY", "socks5h"), ("all_proxy", "socks")]
)
async def test_a_proxy_carries_the_calls_but_not_those_to_loopback(api, ask, connect, monkeypatch, variable, scheme):
    with proxying(api.port) as (address, asked):
        monkeypatch.setenv(variable, f"{scheme}://{address}")
        monkeypatch.setenv("NO_PROXY", "fd00::/8,other.test")
        await ask("ok")
        await ask("ok", provider=connect(url="http://model.test"))
    assert (asked, len(api.requests)) == (["model.test"], 2)


@pytest.mark.parametrize("exempt", ["*", "x.test, *", "corp.test", ".corp.test", "*.corp.test", "LLM.corp.test:8"])
def test_no_proxy_is_read_as_people_write_it(monkeypatch, exempt):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    assert proxy_for("https://llm.corp.test:8") == "http://proxy.test:3128"
    monkeypatch.setenv("NO_PROXY", exempt)
    assert proxy_for("https://llm.corp.test:8") is None
