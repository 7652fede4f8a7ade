"""A shell command in the queue, from the hook's end of the socket."""

import asyncio

from oxkit import OxError
from oxwatch.client import hook_socket
from oxwatch.client.repository import find_repository
from tests.support.gateway import configure, serving
from tests.support.programs import git


async def test_a_command_is_approved_denied_deferred_or_stale_as_a_tool_is(tmp_path):
    git(tmp_path, "init", "-q")
    rule = '[[rules]]\ntool = "shell"\narguments = { command = "git stash drop" }\naction = "allow"\n'
    configure(tmp_path, rule, toy=None)
    repository = find_repository(tmp_path)

    def ask(command="git reset --hard", now="same"):
        preview = {"summary": "LOSES 1 file", "expect": "same"}
        options = {"cwd": str(tmp_path), "preview": preview, "recheck": lambda: now, "seconds": 60}
        return asyncio.create_task(
            asyncio.to_thread(hook_socket.ask, repository, "claude", command, **options)
        )

    async with serving(tmp_path, "--hold", 0) as served:
        assert "waiting for approval" in (await ask()).reason
        await served.approve_next()
        assert (await ask()).action == "approved"

    async with serving(tmp_path) as served:
        verdict = ask()
        assert (await served.approve_next()).arguments["command"] == "git reset --hard"
        assert (await verdict).action == "approved"

        verdict = ask(now="moved")
        (error,) = await asyncio.gather(served.approve_next(), return_exceptions=True)
        assert isinstance(error, OxError)
        assert (error.kind, (await verdict).action) == ("stale", "refused")

        verdict = ask()
        await served.control.deny((await served.next_request()).id, "keep it")
        assert "keep it" in (await verdict).reason

        assert (await ask("git stash drop")).action == "allowed"
        await asyncio.to_thread(
            hook_socket.record_refusal, repository, "claude", "x", cwd="/", reason="not yours"
        )
        states = ["deferred", "succeeded", "succeeded", "refused", "denied", "succeeded", "refused"]
        assert await served.states() == states

        verdict = ask()
        await served.next_request()
        await served.kill()
        assert (await verdict).action == "refused"
