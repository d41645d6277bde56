import pytest

from tests.support.openai_servers import ResponsesServer
from tests.support.scripted_server import Reply, Status, call, raw_event, think
from tui_agent.models.provider import Failure, ModelError
from tui_agent.protocol.messages import Message, Text, ToolResult, Usage

HELLO = Message("user", (Text("hello"),))


@pytest.fixture
def api():
    with ResponsesServer() as server:
        yield server
    assert server.violations == []


async def test_sealed_reasoning_and_the_phase_go_back(api, ask):
    done = await ask([think("Sealed."), think("Lost.", signed=False), "Looking.", call("look")], model="gpt-6-luna")
    result = Message("user", (ToolResult(done.message.calls[0].id, "ok"),))
    await ask("ok", model="gpt-6-luna", messages=[HELLO, done.message, result], effort="xhigh")
    _, reasoning, said, _, _ = api.bodies[-1]["input"]
    assert (reasoning["summary"][0]["text"], said["phase"]) == ("Sealed.", "commentary")
    assert api.bodies[-1]["reasoning"] == {"summary": "auto", "effort": "xhigh"}


async def test_reasoning_that_led_to_nothing_is_not_kept(ask):
    done = await ask(Reply("So", think("Cut"), stop="max_tokens"), model="gpt-6-luna")
    assert (done.message.parts, done.stop_reason) == ((Text("So"),), "max_tokens")


async def test_an_older_model_is_not_asked_to_reason_and_usage_is_split(api, ask):
    usage = {"input_tokens": 100, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 60}}
    assert (await ask(Reply("ok", usage=usage), model="gpt-4.1")).usage == Usage(40, 5, 60)
    assert "reasoning" not in api.bodies[0]


@pytest.mark.parametrize(
    ("reply", "failure"),
    [
        (raw_event("error", code="context_length_exceeded", message="Too big."), Failure.TOO_LONG),
        (raw_event("response.failed", response={"error": {"code": "rate_limit_exceeded"}}), Failure.RATE_LIMITED),
        (raw_event("response.failed", response={}), Failure.SERVER),
        (raw_event("response.completed", response={"output": [{"type": "message"}]}), Failure.STREAM),
        (Status(400, message="The encrypted content could not be verified."), Failure.BOUND_THINKING),
    ],
)
async def test_a_failure_is_classified(ask, reply, failure):
    with pytest.raises(ModelError) as caught:
        await ask(reply)
    assert caught.value.failure is failure
