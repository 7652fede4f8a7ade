"""The official client, in both protocol eras."""

import asyncio

import pytest

from tests.support.gateway import agent, configure, marks, serving, text_of, until
from tests.support.programs import clone_with_remote


@pytest.mark.parametrize("child", [[], ["--modern"]], ids=["handshake child", "2026 child"])
async def test_tools_progress_results_and_new_tools_reach_both_eras(tmp_path, child):
    clone, _ = clone_with_remote(tmp_path)
    configure(clone, toy=child)
    told = []

    async def hear(message):
        told.append(getattr(message, "method", message))

    async with (
        serving(clone) as served,
        agent(clone, "old", mode="legacy", message_handler=hear) as old,
        agent(clone, "new") as new,
    ):
        assert (old.protocol_version, new.protocol_version) == ("2025-11-25", "2026-07-28")
        for client in (old, new):
            assert client.server_capabilities.tools.list_changed
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert tools["toy_echo"].annotations.read_only_hint
            assert tools["toy_mark"].input_schema["properties"]["force"] == {"type": "boolean"}

            steps = []

            async def step(*report, steps=steps):
                steps.append(report)

            await client.call_tool("toy_count", {}, progress_callback=step)
            await until(lambda steps=steps: len(steps) >= 3)
            assert steps == [(n, 3, f"step {n}") for n in (1, 2, 3)]

            failed = await client.call_tool("toy_fail", {})
            assert (failed.is_error, failed.structured_content, text_of(failed)) == (True, None, "it broke")

            big = "é" * 1_000_000
            assert text_of(await client.call_tool("toy_echo", {"text": big})) == big

            held = asyncio.create_task(client.call_tool("toy_mark", {"name": client.protocol_version}))
            await served.approve_next()
            assert (await held).structured_content == {"name": client.protocol_version}
        assert marks(clone) == ["2025-11-25", "2026-07-28"]

        told.clear()
        async with new.listen(tools_list_changed=True) as changes:
            await old.call_tool("toy_grow", {})
            await anext(aiter(changes))
        await until(lambda: "notifications/tools/list_changed" in told)
        for client in (old, new):
            assert "toy_grown" in [tool.name for tool in (await client.list_tools()).tools]
            assert text_of(await client.call_tool("toy_grown", {})) == "grown"
