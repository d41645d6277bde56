import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tui_agent.features.skills.template import Inline, Template


def fill(body, arguments):
    return Template(arguments, ["file", "new-name"], {"CLAUDE_SKILL_DIR": "/my skill"}).fill(body)


@pytest.mark.parametrize(
    ("body", "arguments", "filled"),
    [
        ("Fix $ARGUMENTS.", 'a "b c"', 'Fix a "b c".'),
        ("$1 $ARGUMENTS[0] $2 $ARGUMENTS[5]", 'a "b c"', "b c a $2 $ARGUMENTS[5]"),
        ("$file-old <$new-name> $files $HOME", "a", "a-old <> $files $HOME"),
        (r"\$0 \$ARGUMENTS \$x", "a", "$0 $ARGUMENTS \\$x\n\nARGUMENTS: a"),
        ("${CLAUDE_SKILL_DIR} ${CLAUDE_OTHER}", "", "/my skill ${CLAUDE_OTHER}"),
        ("$0", "don't stop", "don't"),
        ("$ARGUMENTS", "$0 !`ls`", "$0 !`ls`"),
        ("Hi!`ls`", "", "Hi!`ls`"),
    ],
)
def test_placeholders_are_filled_in_one_pass(body, arguments, filled):
    assert "".join(fill(body, arguments)) == filled


def test_arguments_reach_a_command_as_words():
    assert fill("!`${CLAUDE_SKILL_DIR}/run $ARGUMENTS`", "a -b")[1] == Inline("'/my skill'/run a -b", False, False)
    assert fill("!`ls $ARGUMENTS`", "a; b")[1] == Inline("ls 'a;' b", True, False)
    assert fill('!`echo "$(cat $0)"`', "a;b")[1].must_be_seen


def test_a_fenced_block_can_be_a_command():
    assert fill("```!\nls $0\npwd\n```", "a")[1].command == "ls a\npwd"


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text("a '\"$;\\`()*\n", min_size=1), st.sampled_from("'\""))
def test_a_quoted_argument_stays_text_in_the_shell(arguments, quote):
    command = fill(f"!`printf %s {quote}<$ARGUMENTS>{quote}`", arguments)[1].command
    assert subprocess.check_output(["bash", "-c", command], text=True) == f"<{arguments.strip()}>"
