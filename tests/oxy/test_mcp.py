"""`oxy mcp` as a child process, through the official client, which checks results against their schemas."""

import json
import os
import sys

from mcp import Client, StdioServerParameters

from tests.support.programs import run, run_json

READS = {
    "status",
    "diff",
    "log",
    "show",
    "cat",
    "blame",
    "bookmarks",
    "tags",
    "conflicts",
    "op_log",
    "identity",
    "tlog_verify",
}
WRITES = {"commit", "amend", "describe", "fetch", "pull", "push"}


def connect(work, *flags, **options):
    env = {**os.environ, "OXY_HOME": str(work.identity or "")}
    arguments = ["-P", "-m", "oxy", "mcp", str(work.path), *flags]
    return Client(StdioServerParameters(command=sys.executable, args=arguments, env=env), **options)


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error and result.structured_content is None
    return result.content[0].text


async def test_all_nineteen_tools_work_as_the_agent(work):
    work.git("switch", "-qc", "retry")
    work.git("tag", "v1")
    work.write("-a", "one\n")
    async with connect(work.agent("claude"), "--allow-destructive") as client:
        assert client.instructions.startswith("Dev <dev@example.com> via claude\n")
        tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        assert tools.keys() == {*READS, *WRITES, "undo"} and len(tools) == 19
        assert {name for name, hints in tools.items() if hints.read_only_hint} == READS
        assert {name for name, hints in tools.items() if hints.destructive_hint} == {"push", "undo"}
        assert (await call(client, "commit", message="-m", paths=["-a"]))["seal"]["via"] == "claude"
        await call(client, "push")
        await call(client, "amend", all=True, message="Amended")
        await call(client, "describe", message="Described")
        await call(client, "undo", expect=(await call(client, "undo", dry_run=True))["expect"])
        assert (await call(client, "push", force=True))["rewritten"][0]["description"] == "Amended"
        for tool in ("fetch", "pull"):
            assert (await call(client, tool))["remote"] == "origin"
        for tool in READS:
            assert await call(client, tool, **({"path": "-a"} if tool in ("cat", "blame") else {}))
        result = await client.call_tool("log", {})
    assert (
        result.structured_content["result"]
        == json.loads(result.content[0].text)
        == run_json("oxy", "log", cwd=work.path)
    )


async def test_by_default_nothing_is_destructive_and_without_an_identity_it_only_reads(work, tmp_path):
    work.commit("a")
    work.write("b")
    work.identity = tmp_path / "nobody"
    before = work.snapshot(), work.remote.id()
    async with connect(work, mode="legacy") as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == READS | WRITES
        assert "no tool" in await refusal(client, "undo")
        assert "refuses forced" in await refusal(client, "push", force=True)
        assert "true or false" in await refusal(client, "push", force="yes")
        assert "at most 1000" in await refusal(client, "log", limit=1001)
        assert "identity create" in await refusal(client, "commit", message="m", all=True)
        assert len((await call(client, "log"))["result"]) == 2
    assert (work.snapshot(), work.remote.id()) == before


async def test_no_result_passes_256_kib(work):
    text = "".join(f"{number} é\x1b\n" for number in range(60_000))
    work.commit("big", text, message="Big\n\n" + "word " * 100_000)
    work.commit("blob", b"\0" * 1_000_000)
    for number in range(1_500):
        work.write(f"many/{number:0200}")
    async with connect(work) as client:
        for tool, arguments in [
            *[("status", {}), ("diff", {}), ("log", {}), ("show", {"change": "@-"})],
            *[("cat", {"path": "blob"}), ("cat", {"path": "big"}), ("blame", {"path": "big"})],
        ]:
            result = await client.call_tool(tool, arguments)
            assert 5_000 < sum(len(block.text.encode()) for block in result.content) <= 256 * 1024
            assert len(json.dumps(result.structured_content)) <= 256 * 1024
            assert "narrow the request" in result.content[-1].text
        assert len((await call(client, "log"))["result"]) == 3
        assert (await call(client, "diff"))["insertions"] == 1_500
        pages = [await call(client, "cat", path="big")]
        while offset := pages[-1].get("next_offset"):
            pages.append(await call(client, "cat", path="big", offset=offset))
    assert "".join(page["content"] for page in pages) == text


def test_the_folder_must_be_a_repositorys_root(work):
    done = run("oxy", "mcp", work.write("src/a").parent)
    assert (done.returncode, done.stdout) == (3, "")
    assert f"fix: run `oxy mcp {work.path}`" in done.stderr
