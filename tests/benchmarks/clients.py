"""Other people's MCP clients against the gateway, and the protocol's conformance scenarios.

    mkdir peers && cd peers && npm install @modelcontextprotocol/{sdk,inspector@2.12,conformance@0.1.13}
    python -m tests.benchmarks.clients peers

The conformance tool sends no token, so it goes through a forwarder, here, that adds one.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support.gateway import OXWATCH, configure, delegate, marks, serving
from tests.support.programs import clone_with_remote, run_json

CALLS = ("simple-text", "image", "audio", "embedded-resource", "mixed-content", "error", "with-progress")
SCENARIOS = (
    *("server-initialize", "ping", "tools-list"),
    *(f"tools-call-{name}" for name in CALLS),
    *("server-sse-multiple-streams", "dns-rebinding-protection"),
)

CONFORMANCE_CHILD = '''
import asyncio
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import AudioContent, EmbeddedResource, ImageContent, TextContent, TextResourceContents

server = MCPServer("test", log_level="CRITICAL")
TEXT = TextContent(type="text", text="Some text.")
IMAGE = ImageContent(type="image", data="iVBORw0KGgo=", mime_type="image/png")
AUDIO = AudioContent(type="audio", data="UklGRg==", mime_type="audio/wav")
RESOURCE = EmbeddedResource(
    type="resource", resource=TextResourceContents(uri="test://it", mime_type="text/plain", text="It.")
)

def giving(name, *content):
    server.tool(name, description="Gives content.", structured_output=False)(lambda: list(content))

giving("simple_text", TEXT)
giving("image_content", IMAGE)
giving("audio_content", AUDIO)
giving("embedded_resource", RESOURCE)
giving("multiple_content_types", TEXT, IMAGE, RESOURCE)

@server.tool()
def error_handling() -> str:
    """Fails."""
    raise ValueError("on purpose")

@server.tool()
async def tool_with_progress(ctx: Context) -> str:
    """Reports progress."""
    for done in (0, 50, 100):
        await ctx.report_progress(done, 100)
        await asyncio.sleep(0.05)
    return "Done."

server.run()
'''

TYPESCRIPT_CLIENT = """
import assert from "node:assert";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { url, token, command } = JSON.parse(process.argv[1]);
const client = new Client({ name: "typescript", version: "1" });
await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), {
        requestInit: { headers: { Authorization: `Bearer ${token}` } },
      })
    : new StdioClientTransport({ command: command[0], args: command.slice(1) }),
);
assert.match(client.getInstructions(), /via claude/);
assert((await client.listTools()).tools.some((tool) => tool.name === "oxmutate_run"));
const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);
assert.equal((await call("oxy_log", {})).structuredContent.result[0].description.trim(), "Start");
assert((await call("oxy_show", { change: "nothing" })).isError);
assert((await call("oxy_push", { force: "yes" })).isError);
assert.equal((await call("toy_mark", { name: "held" })).structuredContent.name, "held");
await client.close();
"""


async def forwarder(port, token):
    """Adds the token to the request on each connection, and has that connection closed after it."""

    async def copy(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def forward(reader, writer):
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError):
            lines = (await reader.readuntil(b"\r\n\r\n")).split(b"\r\n")[:-2]
            lines = [line for line in lines if not line.lower().startswith(b"connection:")]
            from_gateway, to_gateway = await asyncio.open_connection("127.0.0.1", port)
            added = [f"Authorization: Bearer {token}".encode(), b"Connection: close", b"", b""]
            to_gateway.write(b"\r\n".join(lines + added))
            await asyncio.gather(copy(reader, to_gateway), copy(from_gateway, writer))

    return await asyncio.start_server(forward, "127.0.0.1", 0)


async def check(name, command, cwd, wanted=""):
    process = await asyncio.create_subprocess_exec(
        *command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    output = (await process.communicate())[0].decode()
    passed = process.returncode == 0 and wanted in output
    print(f"{'pass' if passed else 'FAIL'}  {name}" + ("" if passed else f"\n{output[-3000:]}"))
    return passed


async def check_all(clone, peers):
    child = json.dumps([sys.executable, "-c", CONFORMANCE_CHILD])
    more = f'[servers.test]\ncommand = {child}\n[[rules]]\ntool = "test_*"\naction = "allow"\n'
    configure(clone, more, oxy=True, oxmutate=True)
    delegate(clone, "claude")
    token = run_json("oxwatch", "token", "claude", cwd=clone)["data"]["token"]
    programs, results = peers / "node_modules/.bin", []
    async with serving(clone, "--http", 0) as served:
        url = served.events[0]["url"]
        connect = [*OXWATCH, "connect", str(clone), "--agent", "claude"]
        for route, target in (("stdio", {"command": connect}), ("HTTP", {"url": url, "token": token})):
            approving = asyncio.create_task(served.approve_next())
            command = ["node", "--input-type=module", "-e", TYPESCRIPT_CLIENT, json.dumps(target)]
            results.append(await check(f"TypeScript SDK over {route}", command, peers))
            approving.cancel()
        results.append(marks(clone) == ["held", "held"])

        targets = {
            "stdio": [str(Path(sys.executable).with_name("oxwatch")), "connect", str(clone)],
            "HTTP": [url, "--transport", "http", "--header", f"Authorization: Bearer {token}"],
        }
        for route, target in targets.items():
            for method, wanted in (
                (["tools/list", "--strict"], "oxy_commit"),
                (["tools/call", "--tool-name", "oxy_log"], "Start"),
            ):
                command = [programs / "mcp-inspector", "--cli", *target, "--method", *method]
                results.append(await check(f"Inspector {method[0]} over {route}", command, peers, wanted))

        async with await forwarder(int(url.split(":")[2].split("/")[0]), token) as open_door:
            url = f"http://127.0.0.1:{open_door.sockets[0].getsockname()[1]}/mcp"
            for scenario in SCENARIOS:
                command = [programs / "conformance", "server", "--url", url, "--scenario", scenario]
                results.append(await check(f"conformance {scenario}", command, clone.parent, " 0 failed"))
    return all(results)


def main(peers):
    with tempfile.TemporaryDirectory() as home:
        os.environ["HOME"] = home
        Path(home, ".gitconfig").write_text(
            "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n"
        )
        sys.exit(not asyncio.run(check_all(clone_with_remote(home)[0], Path(peers).resolve())))


if __name__ == "__main__":
    main(*sys.argv[1:2] or sys.exit(__doc__))
