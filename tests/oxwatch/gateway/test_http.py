import asyncio
import json
from contextlib import asynccontextmanager

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from oxwatch.client.repository import find_repository
from oxwatch.gateway.tokens import Tokens
from oxwatch.limits import MESSAGE_BYTES
from tests.support.gateway import configure, marks, serving, text_of, until
from tests.support.programs import git, run, run_json

ACCEPT = {"Accept": "application/json, text/event-stream"}
INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 0,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "a", "version": "1"},
    },
}


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-q", "repo")
    configure(tmp_path / "repo")
    return tmp_path / "repo"


def bearer(repo, name):
    return {"Authorization": f"Bearer {Tokens(find_repository(repo)).issue(name)[0]}"}


@asynccontextmanager
async def over_http(url, headers, **options):
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


async def test_both_eras_work_as_the_agent_of_their_token(repo):
    told = []

    async def hear(message):
        told.append(getattr(message, "method", message))

    async with serving(repo, "--http", 0) as served:
        url = served.events[0]["url"]
        async with (
            over_http(url, bearer(repo, "old"), mode="legacy", message_handler=hear) as old,
            over_http(url, bearer(repo, "new")) as new,
        ):
            for name, client in (("old", old), ("new", new)):
                assert "waiting for approval" in client.instructions
                assert text_of(await client.call_tool("toy_echo", {"text": "x" * 10**6})) == "x" * 10**6
                call = asyncio.create_task(client.call_tool("toy_mark", {"name": name}))
                assert (await served.approve_next()).agent == name
                assert (await call).structured_content == {"name": name}

                call = asyncio.create_task(client.call_tool("toy_mark", {"name": "cancelled"}))
                await served.next_request()
                call.cancel()
                await until(lambda: nothing_open(served))

            told.clear()
            async with new.listen(tools_list_changed=True) as changes:
                await new.call_tool("toy_grow", {})
                await anext(aiter(changes))
            await until(lambda: "notifications/tools/list_changed" in told)
    assert marks(repo) == ["old", "new"]


async def nothing_open(served):
    return not await served.control.requests()


async def test_strangers_are_kept_out_and_a_dropped_or_revoked_caller_is_withdrawn(repo):
    claude, codex = bearer(repo, "claude"), bearer(repo, "codex")
    async with (
        serving(repo, "--http", 0) as served,
        httpx.AsyncClient(headers=ACCEPT, trust_env=False, timeout=60) as http,
    ):
        url = served.events[0]["url"]
        for headers, status in [
            ({}, 401),
            ({"Authorization": "Bearer oxw_guess"}, 401),
            ({**claude, "Origin": "http://example.com"}, 403),
            ({**claude, "Host": "example.com"}, 421),
        ]:
            assert (await http.post(url, json=INITIALIZE, headers=headers)).status_code == status
        assert (await http.get(url.replace("/mcp", "/v1/requests"), headers=claude)).status_code == 404
        assert (await http.post(url, json="x" * MESSAGE_BYTES, headers=claude)).status_code == 413

        session = {
            "Mcp-Session-Id": (await http.post(url, json=INITIALIZE, headers=claude)).headers[
                "mcp-session-id"
            ]
        }
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "toy_mark"}}
        assert (await http.post(url, json=call, headers=codex | session)).status_code == 404

        async with http.stream("POST", url, json=call, headers=claude | session):
            dropped = await served.next_request()
        await until(lambda: nothing_open(served))

        async with http.stream("POST", url, json={**call, "id": 2}, headers=claude | session):
            revoked = await served.next_request()
            Tokens(find_repository(repo)).revoke("claude")
            assert (await http.post(url, json=INITIALIZE, headers=claude)).status_code == 401
            await until(lambda: nothing_open(served))
        for request in (dropped, revoked):
            assert (await served.control.request(request.id)).state == "withdrawn"

        port = httpx.URL(url).port
        taken = await asyncio.to_thread(run, "oxwatch", "serve", "--http", port, cwd=repo)
        assert (taken.returncode, "choose another port" in taken.stderr) == (1, True)
    assert marks(repo) == []


def test_tokens_are_stored_hashed_listed_replaced_and_revoked(repo):
    first = run_json("oxwatch", "token", "claude", cwd=repo)["data"]["token"]
    second = run("oxwatch", "token", "claude", cwd=repo)
    assert (second.stdout.startswith("oxw_"), "no longer works" in second.stderr) == (True, True)
    stored = repo / ".git/oxwatch/tokens.json"
    assert not any(token in stored.read_text() for token in (first, second.stdout.strip()))
    assert stored.stat().st_mode & 0o777 == 0o600
    (listed,) = run_json("oxwatch", "token", "--list", cwd=repo)["data"]["tokens"]
    assert (listed["agent"], listed["worktree"]) == ("claude", str(repo.resolve()))

    assert [run("oxwatch", "token", "claude", "--revoke", cwd=repo).returncode for _ in range(2)] == [0, 1]
    assert run("oxwatch", "token", cwd=repo).returncode == 2
    stored.write_text(json.dumps({"version": 2}))
    assert "upgrade oxwatch" in run("oxwatch", "token", "--list", cwd=repo).stderr


async def test_a_second_call_with_the_id_of_one_in_flight_is_refused(repo, tmp_path):
    def call(**arguments):
        params = {"name": "toy_echo", "arguments": arguments}
        return http.post(url, json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})

    headers = {**ACCEPT, **bearer(repo, "a")}
    async with (
        serving(repo, "--http", 0) as served,
        httpx.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
    ):
        url = served.events[0]["url"]
        http.headers["mcp-session-id"] = (await http.post(url, json=INITIALIZE)).headers["mcp-session-id"]
        await http.post(url, json={"jsonrpc": "2.0", "method": "notifications/initialized"})
        first = asyncio.create_task(call(text="first", until=str(tmp_path / "go")))
        await served.reaches("running")
        assert (await call(text="second")).status_code == 409
        (tmp_path / "go").touch()
        assert "first" in (await first).text
        assert await served.states() == ["succeeded"]
