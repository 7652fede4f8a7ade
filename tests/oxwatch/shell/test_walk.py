"""The walk over a shell line, against what bash really runs."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oxwatch.guards.prefilter import is_plainly_harmless
from oxwatch.shell.grammar import Unparsed
from oxwatch.shell.walk import Hints, invocations, simple_commands
from oxwatch.shell.words import UNKNOWN
from oxwatch.shell.wrappers import Invocation


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    """A folder whose `git` only writes down where and how it was run."""
    folder = tmp_path_factory.mktemp("stage").resolve()
    for name in ("bin", "sub/deep", "with space"):
        (folder / name).mkdir(parents=True)
    for name in ("a.py", "b.py"):
        (folder / name).touch()
    recorder = folder / "bin/git"
    recorder.write_text(f'#!/bin/sh\nprintf "%s\\1" "$(pwd -P)" "$@" END >> "{folder}/log"\n')
    recorder.chmod(0o755)
    return folder


def ran(line, stage):
    (stage / "log").write_text("")
    env = {**os.environ, "PATH": f"{stage}/bin:{os.environ['PATH']}"}
    subprocess.run(
        ["bash", "-c", f"{line}\nwait"], cwd=stage, env=env, input="", capture_output=True, check=False
    )
    return [tuple(entry.split("\1")) for entry in (stage / "log").read_text().split("\1END\1")[:-1]]


def walked(line, stage):
    found = invocations(Invocation((), str(stage), {}), line, Hints(sought=["git"]))
    return [
        (call.cwd and os.path.realpath(call.cwd), *call.words[1:]) for call in found if call.program == "git"
    ]


@pytest.mark.parametrize(
    "line",
    [
        "git push -f",
        "'git' \"pu\"sh \\-f $'a\\tb' \"\" 'x y' é",
        "git re\\\nset --hard \\\n  HEAD~1",
        "git a\n\\git b\n\\\ngit c >/dev/null\n\\git d\n\n\\git e",
        "# note \\\ngit reset --hard",
        "git push origin +main :old HEAD^ @{u} stash@{0} a=b 1",
        "git >/dev/null push 2>&1 -f origin <&- main",
        "true && git push >/dev/null --force",
        "true | git push 2>&1 -f | cat",
        "git a; git b && git c\n! git d || git e",
        "(cd sub && git a); git b",
        "{ cd sub; git a; }; git b",
        "cd 'with space' && git a; cd - && git b",
        "cd sub || exit 1; cd deep; git a; cd ../..; git b",
        "cd sub & git a",
        "cd sub | cat; git a",
        "pushd sub && git a",
        "cd ~ && git a ~/x ${HOME} '~' a~",
        'echo "$(git a)" `git b` && x=$(git c)',
        "cat <(git a)",
        "if git a; then git b; fi",
        "case x in x) git a;; esac",
        "[[ -n $(git a) ]]; git b",
        "for name in x y; do git branch -D $name; done",
        'B=main; F="-f -u"; git push $F "$B" "x ${B} y" +$B',
        "E=; git push $E -f",
        "export D=sub; cd $D; git a",
        "git checkout -- *.py '*.py' \\*.py none*",
        "git branch -D x{a,b}y '{a,b}' {c}",
        "sh -c 'cd sub; git a' && git b",
        'bash -euo pipefail -c "sh -c \'git a \\"x y\\"\'"',
        "bash -lc 'true'; eval git a '\"x y\"'",
        "bash <<'EOF'\ngit a\nEOF",
        "B=x; bash <<EOF && git b\ngit a $B\nEOF",
        "cat <<EOF | sh\ngit a\nEOF",
        "cat <<EOF >/dev/null\n$(git a) `git b`\nEOF",
        "cat <<'EOF'\n$(git a) `git b`\ngit c\nEOF",
        "sh <<< 'git a'",
        "sh >/dev/null <<< 'git a'",
        "bash - <<'EOF' 2>&1 | tail -3\ngit a 'x\\n' \"y\"\nEOF\ngit b",
        "cat >/dev/null <<'EOF'; git a\ngit b\nEOF",
        'B=x; sh <<-EOF ; git b\n\tgit a "$B y"\n\tEOF',
        "true && cat <<'EOF' 2>&1 | sh\ngit a\nEOF",
        "cat >/dev/null <<'A' && sh <<'B'\ngit a\nA\ngit b\nB",
        "cat <<EOF; git b\n$(git a)\nEOF",
        "echo == a ==\ngit a ==\ngit b =~\n[ x == x ] && git c",
        "git a x$|cat; git b $; git c",
        "time (git a)",
        "echo 'git a' | bash",
        "env A=1 -- true; env -u B A=1 git a",
        "env -S 'git a' b",
        "A=1 command git a; time git b; exec git c",
        "nice -n 5 nohup git a",
        "echo git reset --hard; : 'git clean -f' # git push -f",
        "git commit -m \"$(cat <<'EOF'\nundo git reset --hard (it's gone)\nEOF\n)\" >/dev/null; git b",
    ],
)
def test_it_finds_what_bash_runs(line, stage):
    found, real = walked(line, stage), ran(line, stage)
    if "commit" in line:
        real[0] = (*real[0][:-1], UNKNOWN)
    assert sorted(found) == sorted(real)


@pytest.mark.parametrize(
    "line",
    [
        "test -e x && cd sub; git a",
        "if test -e x; then cd sub; fi; git a",
        "cd missing; git a",
        'cd "$SOMEWHERE" && git a',
        "go() { cd sub; }; go; git a",
        "sudo -D sub git a",
        "mystery-runner git a",
    ],
)
def test_a_folder_that_depends_on_the_run_is_unknown(line, stage):
    assert walked(line, stage) == [(None, "a")]


def test_wrappers_are_seen_through(stage):
    line = "timeout -s KILL 5 sudo -u git env -C sub uv run git a"
    assert walked(line, stage) == [(str(stage / "sub"), "a")]


@pytest.mark.parametrize(
    "line",
    ["ls | xargs -n1 git a", "xargs -I % git a %", "find . -exec git a {} \\;", "git a $1", "git a {1..3}"],
)
def test_arguments_from_elsewhere_are_unknown(line, stage):
    assert walked(line, stage) == [(str(stage), "a", UNKNOWN)]


def test_simple_commands_are_found_past_their_wrappers(stage):
    line = "cd x && sudo -u ops env A=1 nice -n 5 /opt/tool apply $PLAN | xargs -n 1 echo"
    assert {"cd x", "tool apply …", "echo …"} <= set(simple_commands(line, str(stage)))
    assert simple_commands("echo 'tool apply'", str(stage)) == ["echo tool apply"]


def test_a_long_chain_is_followed(stage):
    assert len(walked(" && ".join(["git a"] * 3000), stage)) == 3000


WORDS = st.sampled_from(
    [
        "-f",
        "'a b'",
        '"c\\"d"',
        "+x:y",
        "\\--hard",
        "$'e'",
        "\\\n",
        "2>&1",
        ">/dev/null",
        "@{u}",
        "$V",
        '"$V"',
        "é",
    ]
)
COMMANDS = st.builds(
    lambda before, name, words: " ".join([before + name, "push", *words, "z"]),
    st.sampled_from(["", "A=1 ", "env A=1 ", "command ", "nice "]),
    st.sampled_from(["git", "\\git", "g'i't", '"git"']),
    st.lists(WORDS, max_size=3),
)
FORMS = ["( {} )", "{{ {}; }}", "( cd ~ && {} )", "if true; then {}; fi", "for i in 1; do {}; done"]
LINES = st.recursive(
    COMMANDS,
    lambda inner: (
        st.builds(str.format, st.sampled_from(FORMS), inner)
        | st.builds(lambda a, joint, b: a + joint + b, inner, st.sampled_from([" && ", "; ", "\n"]), inner)
        | inner.map(lambda line: "bash -c '" + line.replace("'", "'\\''") + "'")
    ),
    max_leaves=4,
)


@settings(max_examples=120)
@given(line=LINES)
def test_generated_lines_are_read_as_bash_reads_them_or_not_at_all(stage, line):
    line = f"export V='v w'; {line}"
    assert not is_plainly_harmless(line)
    try:
        found = walked(line, stage)
    except Unparsed:
        return
    assert found == ran(line, stage)
