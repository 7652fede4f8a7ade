"""The scripted agent: an ordinary MCP client of `oxwatch connect`, which says what it is doing.

As a program it takes the stage's folder and a pace, starts at a line on stdin, and prints that narration.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import CallToolResult, TextContent

from oxkit import OxError
from oxkit.errors import ERROR_META, explain
from oxkit.text import literal
from oxwatch.demo import project
from oxwatch.demo.stage import AGENT, BRANCH, Stage
from oxwatch.programs import command_line


class Agent:
    def __init__(self, stage: Stage, client: Client, say: Callable[[str], None], pace: float) -> None:
        self._stage, self._client, self._say, self._pace = stage, client, say, pace

    async def play(self) -> None:
        await self.commit()
        await self.strengthen_tests()
        await self.finish()

    async def finish(self) -> None:
        if await self.force_push():
            self._say("Approved: it ran once, and oxy kept the lost commit. `q` leaves.")
        else:
            await self.rebase_instead()

    async def commit(self) -> None:
        self._say(f"1/4  A scripted {AGENT} works in a throwaway repository. Watch.")
        await self._use("oxy_status")
        await self._use("oxy_log")
        await self._use("oxy_cat", path=project.SOURCE)
        await self._pause(3)
        self._stage.write({project.SOURCE: project.CAPPED})
        await self._use("oxy_diff")
        await self._use("oxy_commit", message="Cap the retry delay", paths=[project.SOURCE])
        self._say("2/4  It commits under its own key. Press `2` to see the seal.")
        await self._pause(4)

    async def strengthen_tests(self) -> None:
        self._say("3/4  It plants faults in the code, to see which the tests catch.")
        before = (await self._use("oxmutate_run"))["data"]["score"]
        await self._use("oxmutate_survivors", detail=True)
        self._say(f"3/4  The tests catch {before:.0f}%. Press `3` to see what survives.")
        await self._pause(5)
        self._stage.write({project.TESTS: project.STRONGER_TESTS})
        after = (await self._use("oxmutate_run"))["data"]["score"]
        await self._use("oxy_commit", message="Test the retry limits", paths=[project.TESTS])
        self._say(f"3/4  It adds tests, and the score rises from {before:.0f}% to {after:.0f}%.")
        await self._pause(3)

    async def force_push(self) -> bool:
        """Waits for the human. True if the push ran."""
        await self._client.call_tool("oxy_push", {})
        self._say("4/4  A force push waits. `a` opens it; `A` approves, `d` denies.")
        while True:
            result = await self._client.call_tool("oxy_push", {"force": True})
            if not result.is_error:
                return True
            if _kind(result) == "denied":
                return False
            if _kind(result) not in ("deferred", "expired", "stale"):
                raise _failure("oxy_push", result)

    async def rebase_instead(self) -> None:
        self._say("Denied. It gets your reason, and rebases on the teammate's commit.")
        await self._use("oxy_fetch")
        self._stage.git("rebase", f"origin/{BRANCH}")
        self._stage.oxy("seal", f"origin/{BRANCH}..@", as_agent=True)
        await self._pause(3)
        await self._use("oxy_push")
        self._say("It pushed with no force, and nothing was lost. `q` leaves.")

    async def _use(self, tool: str, **arguments: object) -> Any:
        result = await self._client.call_tool(tool, arguments)
        if result.is_error:
            raise _failure(tool, result)
        await self._pause(0.2)
        return result.structured_content

    async def _pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds * self._pace)


@asynccontextmanager
async def connected(stage: Stage, say: Callable[[str], None], pace: float = 1) -> AsyncIterator[Agent]:
    """`pace` scales the pauses that let a person read along."""
    command, *arguments = command_line("oxwatch", "connect", str(stage.repository), "--agent", AGENT)
    async with Client(
        StdioServerParameters(command=command, args=arguments, env=stage.environment())
    ) as client:
        yield Agent(stage, client, say, pace)


def _kind(result: CallToolResult) -> str | None:
    kind: str | None = (result.meta or {}).get(ERROR_META, {}).get("kind")
    return kind


def _failure(tool: str, result: CallToolResult) -> OxError:
    said = " ".join(block.text for block in result.content if isinstance(block, TextContent))
    return OxError("demo", f"{tool} failed: {said}", fix="run `oxwatch demo` again")


async def _perform(stage: Stage, pace: float) -> None:
    def say(line: str) -> None:
        print(literal(line), flush=True)

    async def play(agent: Agent) -> None:
        try:
            await agent.play()
        except Exception as failure:
            say(f"The demo stopped. `q` leaves. {explain(failure).message}")

    async with connected(stage, say, pace) as agent:
        playing = asyncio.create_task(play(agent))
        # It stays connected until the demo closes its stdin, or dies.
        await asyncio.to_thread(sys.stdin.read)
        playing.cancel()


if __name__ == "__main__":
    if sys.stdin.readline():
        asyncio.run(_perform(Stage(Path(sys.argv[1])), float(sys.argv[2])))
