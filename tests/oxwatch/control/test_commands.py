import asyncio
import json
import subprocess

import pytest

from oxkit.changes import Person, RefMove, Seal
from oxkit.preview import LostFile, Preview, PreviewedChange, Totals
from oxwatch.control.wording import describe_request
from oxwatch.supervisor.records import Request
from oxwatch.supervisor.states import RequestState
from tests.support.gateway import OXWATCH, configure, marks, plain_agent, text_of, watching
from tests.support.programs import git, run, run_json

HOSTILE = "[/x] [@click=app.quit] \x1b]52;c;aGk=\x07 \u202egnp\nsecond line\n" + "w" * 500


async def test_a_human_decides_from_another_terminal_and_outside_text_stays_text(tmp_path):
    git(tmp_path, "init", "-q")
    configure(tmp_path)

    async def oxwatch(*arguments):
        done = await asyncio.to_thread(run, "oxwatch", *arguments, cwd=tmp_path)
        printed.append(done.stdout + done.stderr)
        return done.stdout or done.stderr

    printed = []
    command = [*OXWATCH, "serve", tmp_path, "--hold", "0"]
    serve = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
    async with watching(tmp_path):
        assert b"ready: supervising" in await serve.stdout.readline()
        async with plain_agent(tmp_path) as claude:
            for name in (HOSTILE, "other"):
                assert "waiting for approval" in text_of(await claude.call("toy_mark", name=name))

            first, second = json.loads(await oxwatch("pending", "--json"))["data"]["pending"]
            wanted = {"id": 1, "state": "pending", "agent": "claude", "worktree": str(tmp_path.resolve())}
            wanted |= {"tool": "toy_mark", "arguments": {"name": HOSTILE}, "preview": None}
            assert {key: first[key] for key in wanted} == wanted
            shown = await oxwatch("pending")
            assert (
                "[/x] [@click=app.quit] \\u001b]52;c;aGk=\\u0007 \\u202egnp\\nsecond line\\n" + "w" * 500
                in shown
            )

            assert "NOT RUN until claude calls again" in await oxwatch("approve", 1)
            assert "Denied" in await oxwatch("deny", second["id"], "--reason", HOSTILE)
            assert "already denied" in await oxwatch("approve", second["id"])
            await claude.call("toy_mark", name=HOSTILE)
            assert HOSTILE in text_of(await claude.call("toy_mark", name="other"))
    printed.append((await serve.communicate())[0].decode())
    assert "request 1 approved" in printed[-1]
    assert marks(tmp_path) == [HOSTILE]

    assert "2 older" in await oxwatch("calls", "--limit", 2)
    found = json.loads(
        await oxwatch("calls", "--json", "--agent", "claude", "--state", "deferred", "--since", "2h")
    )
    assert [call["id"] for call in found["data"]["calls"]] == [2, 1]
    assert "0 of 4" in await oxwatch("calls", "--agent", "codex")
    assert not set("".join(printed)) & set("\x1b\x07\u202e")


def test_with_no_supervisor_each_command_says_what_to_do(tmp_path):
    git(tmp_path, "init", "-q")
    assert run_json("oxwatch", "pending", cwd=tmp_path)["data"] == {"pending": []}
    assert "oxwatch init" in run("oxwatch", "calls", cwd=tmp_path).stdout
    assert "No supervisor" in run("oxwatch", "stop", cwd=tmp_path).stdout
    refused = run("oxwatch", "approve", 1, cwd=tmp_path)
    assert (refused.returncode, "no supervisor is running" in refused.stderr) == (1, True)
    assert not (tmp_path / ".git/oxwatch").exists()


@pytest.mark.parametrize("command", ["serve", "pending", "deny 1", "calls", "token a", "stop"])
def test_outside_a_repository_each_command_says_what_to_do(tmp_path, command):
    done = run("oxwatch", "--json", *command.split(), cwd=tmp_path)
    error = json.loads(done.stdout)["error"]
    assert (done.returncode, error["kind"], "git init" in error["fix"]) == (3, "no-repository", True)


def test_a_preview_is_told_harm_first_and_says_what_it_leaves_out():
    by, seal = Person("Teammate", "t@example.com"), Seal("unsealed", None, None)
    change = PreviewedChange("kkkk", "4be1c07aaaaaaa", "Handle 429\n\nDetails", by, "", [], [], seal)
    preview = Preview(
        summary="reset",
        expect="",
        totals=Totals(lost=3, files=2),
        lost=[change],
        sent=[change],
        files=[LostFile("a\x1b.py", "modified")],
        refs=[RefMove("refs/heads/old", "9d20f3abbbbbbb", None)],
        recoverable=False,
    )
    request = Request(
        7, RequestState.PENDING, "claude", "/w", "shell", {}, preview, "reset", "", "", None, 0, 0
    )
    assert describe_request(request).splitlines()[:8] == [
        "request 7: reset",
        "  LOST       4be1c07aaa  Teammate  Handle 429",
        "  LOST       and 2 more",
        "  LOST file  a\\x1b.py (modified)",
        "  LOST file  and 1 more",
        "  sent       4be1c07aaa  Teammate  Handle 429",
        "  moves      refs/heads/old  9d20f3abbb -> nothing",
        "  recovery   No checkpoint can bring this back.",
    ]
