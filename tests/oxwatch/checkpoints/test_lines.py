import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from oxwatch.checkpoints import lines

texts = st.lists(st.sampled_from([b"\n", b"a\n", b"b\n", b"c\r\n", b"d", b"e\n", b"f\n"]), max_size=25).map(
    b"".join
)


@settings(max_examples=40)
@given(texts, texts)
def test_git_applies_the_patch(tmp_path_factory, old, new):
    left, right, folder = lines.split(old), lines.split(new), tmp_path_factory.mktemp("patch")
    (folder / "f").write_bytes(old)
    if patch := b"".join(lines.unified(left, right, lines.hunks(left, right))):
        words = ["git", "apply", "--whitespace=nowarn"]
        subprocess.run(words, input=b"--- a/f\n+++ b/f\n" + patch, cwd=folder, check=True)
    assert (folder / "f").read_bytes() == new


@given(texts, texts)
def test_an_edit_that_nobody_followed_is_taken_back_whole(old, new):
    assert lines.take_back(old, new, new) == old


@given(st.lists(st.sampled_from(["kept", "added", "removed", "theirs"]), max_size=30))
def test_taking_an_edit_back_keeps_every_line_of_a_later_one(kinds):
    def text(*present):
        return "".join(f"{kind} {n}\n" for n, kind in enumerate(kinds) if kind in present).encode()

    result = lines.take_back(text("kept", "removed"), text("kept", "added"), text("kept", "added", "theirs"))
    if result is None:
        own = "".join(kind[0] for kind in kinds if kind != "removed").split("k")
        assert any("t" in run.strip("t") for run in own), "only a line amid the edit's own is a conflict"
    else:
        assert sorted(result.splitlines()) == sorted(text("kept", "removed", "theirs").splitlines())
        assert [line for line in result.splitlines() if b"theirs" not in line] == text(
            "kept", "removed"
        ).splitlines()
