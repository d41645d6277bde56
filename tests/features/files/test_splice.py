from codecs import BOM_UTF8 as BOM

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tui_agent.agent.tool import ToolError
from tui_agent.features.files.splice import replaced, rewritten


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"oak\r\nelm\r\n", "oak\nelm", "oak\nash\nelm", b"oak\r\nash\r\nelm\r\n"),
        (b"oak\r\nelm\r\n", "elm", "elm\nash", b"oak\r\nelm\r\nash\r\n"),
        (b"oak\r\nelm\r\n", "\nelm", "", b"oak\r\n"),
        (b"oak\r\nelm\r\n", "oak\r\n", "ash\r\n", b"ash\r\nelm\r\n"),
        (b"a\noak\r\nelm\nb\r\n", "a\noak\nelm\nb", "a\noak\nash\nelm\nb", b"a\noak\r\nash\r\nelm\nb\r\n"),
        (b"a\nb\nc\noak\r\nelm\r\n", "oak", "oak\nash", b"a\nb\nc\noak\r\nash\r\nelm\r\n"),
        (BOM + b"size=1\n", "size=1", "size=2", BOM + b"size=2\n"),
        (b"n=1\n# se\xf1al\n", "n=1", "n=2", b"n=2\n# se\xf1al\n"),
        (b'{"hue":1}', "1", "2", b'{"hue":2}'),
        (b"\tx=1\n\n\n", "1", r"\1", b"\tx=\\1\n\n\n"),
    ],
)
def test_an_edit_changes_only_the_bytes_asked_for(before, old, new, after):
    assert replaced(before, old, new) == after


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["a", "b", "\n", "\r\n"])), st.text("ab\n", min_size=1, max_size=2), st.text("c\n"))
def test_line_endings_never_change_what_an_edit_means(pieces, old, new):
    shown = "".join(pieces).replace("\r\n", "\n")
    assume(old in shown and old != new)
    after = replaced("".join(pieces).encode(), old, new, replace_all=True)
    assert after.decode().replace("\r\n", "\n") == shown.replace(old, new)


BYTES = st.lists(st.sampled_from([b"a", b" ", b"\t", b"\n", b"\r\n", b"\r", b"\xf1", "森".encode()])).map(b"".join)


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from([b"", BOM]), BYTES, st.lists(st.sampled_from(["b", "\n", "\r\n"])), BYTES, st.text("c\n\\1"))
def test_every_byte_outside_the_span_stays(bom, before, pieces, after, new):
    span = f"<{''.join(pieces)}>"
    edited = replaced(bom + before + span.encode() + after, span.replace("\r\n", "\n"), new)
    start, end = len(bom + before), len(edited) - len(after)
    assert (edited[:start], edited[end:]) == (bom + before, after)
    assert edited[start:end].replace(b"\r\n", b"\n") == new.encode()


@pytest.mark.parametrize(
    ("before", "old", "new", "message"),
    [
        (b"x\ny\nx\n", "x", "z", "2 places, the first two at lines 1 and 3"),
        (b"aaa", "aa", "b", "2 places"),
        (b"x", "", "z", "empty"),
        (b"x", "x", "x", "the same"),
        (b"x", "x", "\ud800", "surrogate"),
        (b"n=1 # se\xf1al", "n=1", "n=€", "not UTF-8"),
        (b"# se\xf1al\n", "se\ufffdal", "sign", "edit around them"),
        (
            b"all:\npack:\n\techo a\n",
            "pack:\n    echo a",
            "",
            "tabs where old_text has spaces.*line 2:\npack:\n\techo a",
        ),
        (b"import os\ntotal = price * count\n", "total = prize * count", "", "line 2:\ntotal = price"),
        (b"alpha\n", "zzzzzz", "", "nor anything like it"),
        (b"", "\n", "", "nor anything like it"),
    ],
)
def test_a_doubtful_edit_is_refused_with_the_reason(before, old, new, message):
    with pytest.raises(ToolError, match=message):
        replaced(before, old, new)


def test_an_edit_that_would_blow_the_file_up_is_refused():
    with pytest.raises(ToolError, match="limit"):
        replaced(b"x" * 100_000, "x", "y" * 100_000, replace_all=True)


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (None, "a\r\nb", b"a\r\nb"),
        (BOM + b"a\r\n", "b\nc\n", BOM + b"b\r\nc\r\n"),
        (BOM + b"a\n", "\ufeffb\n", BOM + b"b\n"),
        (b"a\nb\r\n", "a\nb\nc", b"a\nb\r\nc"),
    ],
)
def test_a_rewrite_keeps_the_bom_and_the_line_endings(before, content, after):
    assert rewritten(before, content) == after
