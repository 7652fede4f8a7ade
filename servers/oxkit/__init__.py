"""Declare a command once; get its CLI, `--json`, schema and MCP tool.

The hook starts before each of an agent's calls and needs only `errors`, `files` and `git`. Those stay
clear of `typing`, `pathlib` and `dataclasses`, and the rest of this package loads when first named.
"""

from oxkit.errors import Exit, OxError

__all__ = ["App", "Command", "Context", "Effect", "Exit", "Option", "OxError"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from oxkit.declare import App, Command, Context, Effect
    from oxkit.options import Option
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'oxkit' has no attribute {name!r}")
        from oxkit import declare, options

        return getattr(options if name == "Option" else declare, name)
