import pytest

from tui_agent.protocol.access import Bookkeeping


@pytest.mark.parametrize("action", ["deny", "ask"])
@pytest.mark.parametrize(
    ("rule", "tool", "subject"),
    [
        ("Skill(deploy)", "load_skill", "deploy"),
        ("Skill(deploy *)", "load_skill", "deploy"),
        ("Skill(deploy:*)", "load_skill", "deploy"),
        ("Skill(ops:*)", "load_skill", "ops:restart"),
        ("Task(Explore)", "task", "explore"),
        ("Agent(db-*)", "task", "DB-admin"),
    ],
)
def test_a_rule_can_name_one_skill_or_type_of_subagent(lane, action, rule, tool, subject):
    def verdict(tool, subject):
        return lane.gate.judge(tool, Bookkeeping(subject), "bypassPermissions", lane.workspace).action

    lane.load(**{action: [rule]})
    assert (verdict(tool, subject), verdict(tool, "deployer"), verdict("todo", subject)) == (action, "allow", "allow")
    assert not lane.gate.hides(tool)
