"""Declare a command once; get its CLI, `--json`, schema and MCP tool."""

from oxkit.declare import App, Command, Context, Effect
from oxkit.errors import Exit, OxError
from oxkit.options import Option

__all__ = ["App", "Command", "Context", "Effect", "Exit", "Option", "OxError"]
