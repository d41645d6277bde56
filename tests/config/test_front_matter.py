import contextlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tui_agent.config.front_matter import parse_document, read_document
from tui_agent.protocol.errors import UserError

CLEAN = "---\nname: moth\ndescription: Finds lint\ntools: Read, Grep\n---\nOne\nTwo\n"


def front(lines):
    return parse_document(f"---\n{lines}\n---\nBody", Path("a.md"))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN.rstrip(),
        CLEAN.replace("\n", "  \n", 5),
        CLEAN.replace("name", "Name").replace("tools: ", "TOOLS:"),
        CLEAN.replace("Read, Grep", "\n\t- Read\n\t- Grep"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    (tmp_path / "a.md").write_bytes(saved.encode())
    document = read_document(tmp_path / "a.md")
    assert (document.text("name"), document.text("description")) == ("moth", "Finds lint")
    assert (document.names("tools"), document.body) == (("Read", "Grep"), "One\nTwo")


def test_front_matter_is_optional():
    document = parse_document("# Title\n---\ntools: x\n", Path("a.md"))
    assert (document.names("tools"), document.text("name", "a"), document.flag("x", True)) == (None, "a", True)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Brews tea. Triggers: kettle, mug", None),
        ("[pick: colour]", None),
        ("[src] [dst]", None),
        ("[file]", None),
        ('"Tea" for two', None),
        ("1.10", None),
        ('"\\ud800"', None),
        ('"a: \\"b\\""', 'a: "b"'),
        (">\n  one\n  two", "one two"),
        ("one: two\n  three", "one: two three"),
        ("opus # the best", "opus"),
    ],
)
def test_text_is_yaml_or_else_what_was_written(written, read):
    assert front(f"hint: {written}\nother: x").text("hint") == (read or written)


@pytest.mark.parametrize(
    "written",
    ["Read Bash(a, b: c)", "Read,Bash(a, b: c)", "[Read, Bash(a, b: c)]", "\n- Read\n- Bash(a, b: c)"],
)
def test_names_part_outside_parentheses(written):
    assert front(f"allowed_tools: {written}").names("allowed-tools") == ("Read", "Bash(a, b: c)")


def test_globs_are_names_too():
    assert front("paths: **/*.{ts,tsx}, docs/**").names("paths") == ("**/*.{ts,tsx}", "docs/**")
    assert front('paths:\n  - "my docs/*"').names("paths") == ("my docs/*",)


def test_an_empty_or_unreadable_list_is_not_absent():
    assert front("tools:").names("tools") == front("tools: []").names("tools") == front("x: [a").names("x") == ()


@pytest.mark.parametrize(
    "third_line",
    [
        "tools: [Read, Grep",
        'disallowedTools: "Bash',
        "tools: Bash(git *",
        "tools:\n  write: false",
        "tools Read",
        "description Finds lint",
        "  tools: Read",
        "name: again",
        "disable-model-invocation: ture",
    ],
)
def test_a_limit_in_doubt_refuses_the_file(third_line):
    with pytest.raises(UserError, match=r"a\.md, line 3: "):
        front(f"name: moth\n{third_line}")


def test_unclosed_and_huge_front_matter_is_refused():
    with pytest.raises(UserError, match="line 2: the front matter that starts here has no closing"):
        parse_document("\n---\ntools: Read\nBody", Path("a.md"))
    with pytest.raises(UserError, match="limit"):
        front("a: " + "b" * 70_000)


PIECES = ["\n", "\r", "---", "tools:", "name: ", "- ", "&a ", "*a", "!!int ", "\\U", "9" * 8, *"[]{}()\"'|>#:, \t"]
# The default alphabet is the same, but Hypothesis takes seconds to work it out.
ANY_TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=3)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | ANY_TEXT, max_size=25).map("".join))
def test_any_text_loads_or_is_refused(text):
    for whole in (text, f"---\nname: {text}\n---\n", f"---\ntools: {text}\n---\n"):
        with contextlib.suppress(UserError):
            document = parse_document(whole, Path("a.md"))
            assert "\r" not in document.body
            assert isinstance(document.text("name"), str)
            assert document.names("tools") is not None or not whole.startswith("---\ntools:")
