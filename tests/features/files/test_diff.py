import subprocess

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tui_agent.features.files.diff import MAX_DIFF_CHARS, compare

TEXTS = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"c", b"1\n2\n3\n4\n"]), max_size=30).map(b"".join)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(TEXTS, TEXTS)
def test_git_can_apply_the_diff(tmp_path_factory, before, after):
    assume(before != after)
    file = tmp_path_factory.mktemp("diff") / "f"
    file.write_bytes(before)
    patch = compare("f", before, after).text.encode()
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=file.parent, check=True)
    assert file.read_bytes() == after


def test_distant_changes_in_a_large_repetitive_file_stay_small():
    lines = [b"%d\n" % (number % 50) for number in range(100_000)]
    after = [b"top\n", *lines[:50_000], b"middle\n", *lines[50_001:-1], b"end\n"]
    assert compare("f", b"".join(lines), b"".join(after)).summary == "+3 -2"


def test_a_huge_diff_is_cut_but_counted_whole():
    diff = compare("f", None, b"a line\n" * 100_000)
    assert diff.summary == "+100000 -0"
    assert len(diff.text) < MAX_DIFF_CHARS + 100 and "not shown" in diff.text
