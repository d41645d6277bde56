"""Every other test leans on the scripted server's strictness, so that is tested too."""

import pytest

from tests.support.api_rules import Refused, Signer, check
from tui_agent.models.provider import ModelError

TEXT = {"type": "text", "text": "hi"}
USE = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "seen"}


def body(*contents, **fields):
    messages = [{"role": ("user", "assistant")[n % 2], "content": content} for n, content in enumerate(contents)]
    return {"model": "claude-opus-5-6", "max_tokens": 9, "stream": True, "messages": messages} | fields


@pytest.mark.parametrize(
    ("request_body", "said"),
    [
        (body("q", [USE], "q"), "without `tool_result`"),
        (body("q", [USE], [TEXT, RESULT]), "without `tool_result`"),
        (body("q", "a", [RESULT]), "unexpected `tool_use_id`"),
        (body("q", [USE], [RESULT], [USE], [RESULT]), "must be unique"),
        (body("q", [USE | {"id": "a.b"}], [RESULT]), "should match pattern"),
        (body("q", [USE], [RESULT | {"content": "", "is_error": True}]), "cannot be empty"),
        (body(" \n"), "text content blocks"),
        (body("q", [], "q"), "non-empty"),
        (body("q", "a"), "end with a user message"),
        (body("\ud800"), "surrogate"),
        (body("q", temperature=0), "Extra inputs"),
        (body("q", thinking={"type": "disabled"}), "not supported"),
        (body("q", tools=[{"name": "t", "input_schema": {"type": "object", "anyOf": []}}]), "input_schema"),
        (body([TEXT | {"cache_control": {"type": "ephemeral"}}] * 5), "maximum of 4"),
        (body("q", [{"type": "thinking", "thinking": "x", "signature": ""}], "q"), "signature"),
    ],
)
def test_an_invalid_request_is_refused(request_body, said):
    with pytest.raises(Refused, match=said):
        check(request_body)


def test_thinking_may_be_left_out_at_either_end_but_not_in_the_middle():
    contents = ["q"]
    for _ in range(3):
        signature = Signer(check(body(*contents))).sign("x")
        contents += [[{"type": "thinking", "thinking": "x", "signature": signature}, TEXT], "q"]

    def without(index):
        return body(*contents[:index], [TEXT], *contents[index + 1 :])

    assert check(without(1))
    assert check(without(5))
    with pytest.raises(Refused, match="different conversation"):
        check(without(3))


async def test_a_request_past_the_script_is_a_violation(api, ask):
    with pytest.raises(ModelError):
        await ask()
    assert "no reply left" in api.violations.pop()
