import json
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from oxkit.errors import ERROR_META

GREETER = StdioServerParameters(
    command=sys.executable, args=[str(Path(__file__).with_name("greeter.py")), "--mcp"]
)


@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}])
async def test_commands_are_tools_with_strict_arguments(options):
    async with Client(GREETER, **options) as client:
        greet, slam = (await client.list_tools()).tools
        assert greet.annotations.read_only_hint
        assert slam.annotations.destructive_hint

        heard = []

        async def listen(*report):
            heard.append(report)

        result = await client.call_tool("greet", {"names": ["-a"]}, progress_callback=listen)
        assert result.structured_content == {"ok": True, "data": {"saidTo": ["-a"], "times": 1}, "meta": {}}
        assert json.loads(result.content[0].text) == result.structured_content

        for name, arguments in [
            ("greet", {"break": "yes"}),
            ("greet", {"times": True}),
            ("greet", {"names": "a"}),
            ("greet", {"other": 1}),
            ("slam", {}),
            ("missing", {}),
        ]:
            result = await client.call_tool(name, arguments)
            assert (result.is_error, result.structured_content) == (True, None)
            assert result.meta[ERROR_META]["kind"] == "usage"
        assert heard == [(1, 2, "half way")]
