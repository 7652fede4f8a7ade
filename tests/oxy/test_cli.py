"""What a person sees."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from oxkit import cli
from oxy.commands import MODULES, app

HOSTILE = "[/x] [@click=app.quit] \x1b]52;c;aGk=\x07 \u202e"
ESCAPED = "[/x] [@click=app.quit] \\x1b]52;c;aGk=\\x07 \\u202e"


@pytest.fixture
def oxy(work, monkeypatch, capsys):
    monkeypatch.chdir(work.path)

    def run(line, code=0):
        assert cli.run(app, shlex.split(line)) == code
        return "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("terminal", [False, True])
def test_text_from_the_repository_is_shown_literally_in_every_view(work, oxy, monkeypatch, terminal):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    work.git("switch", "-qc", "retry")
    work.write("file", HOSTILE + "\n")
    work.git("tag", "-am", HOSTILE, "v1")
    views = [
        "diff",
        f"commit -a -m '{HOSTILE}'",
        "status",
        "log",
        "show",
        "blame file",
        "bookmark list",
        "tag list",
    ]
    for line in [*views, "op log", "push --dry-run", "undo --dry-run", f"describe -m '{HOSTILE}!'"]:
        output = oxy(line)
        assert ESCAPED in output and "\x1b]" not in output and "\u202e" not in output, line
    assert ("\x1b[32m" in oxy("log")) == terminal


def test_a_forced_push_preview_leads_with_what_is_lost(work, oxy):
    mate = work.teammate()
    mate.plain_commit("theirs", message="Handle 429")
    mate.git("push", "-q")
    work.commit("mine")
    summary, lost, sent, *_ = oxy("push --force --dry-run").splitlines()
    assert summary.endswith("1 commit lost, 1 sent")
    assert ("LOST" in lost, "Handle 429" in lost, "✓ good" in sent) == (True, True, True)
    assert json.loads(oxy("--json push --force", code=1))["error"]["kind"] == "stale"
    assert "origin/main" in oxy("fetch")
    assert oxy("pull", code=1).splitlines()[1].startswith("fix: run `git rebase origin/main`")
    work.git("rebase", "-q", "origin/main")
    assert oxy("seal origin/main..@").startswith("Sealed 1 change\n")


def test_a_saved_diff_applies(work, oxy):
    work.write("Makefile", "all:\n\techo é\n")
    work.write(".git/saved.patch", oxy("diff"))
    work.git("apply", "--cached", ".git/saved.patch")
    assert work.git("show", ":Makefile") == "all:\n\techo é"


def test_cat_into_a_pipe_gives_the_exact_bytes_and_starts_without_heavy_libraries(work):
    content = b"\xff\x1b\r\n\0"
    work.commit(os.fsdecode(b"caf\xc3\xa9.bin"), content)
    command = [sys.executable, "-X", "importtime", "-m", "oxy", "cat", "café.bin"]
    done = subprocess.run(command, cwd=work.path, capture_output=True, check=True)
    assert done.stdout == content
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "click" in imported and not imported & {"rich", "mcp", "pydantic", "cryptography"}


def test_each_command_is_listed_under_the_module_that_declares_it():
    for name, command in app.commands.items():
        assert name.split()[0] in MODULES[command.function.__module__.rpartition(".")[2]]


def test_every_command_has_an_example_in_its_help(oxy):
    for name in app.commands:
        assert f"oxy {name}" in oxy(f"{name} --help").partition("Examples:")[2], name
