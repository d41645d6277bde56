import json

from tui_agent.agent.tool import Arguments


async def test_the_prompt_and_every_tool_stay_within_five_thousand_tokens(launch, model):
    model.script("Hello.")
    await (await launch()).say("hi")
    request = model.requests[-1]
    fixed = json.dumps([request["system"], request["tools"]])
    assert "spawn_teammate" in fixed
    assert len(fixed) / 4 <= 5_000
    assert Arguments.__doc__ not in fixed
