"""What a tool tells a gate about itself, beyond MCP's own hints."""

from dataclasses import dataclass

TRAITS_META = "oxwatch/traits"
"""The `_meta` key of a tool's definition."""


@dataclass(frozen=True)
class Traits:
    """How a call of one tool is to be held and recorded."""

    previewed: bool = False
    """With `dry_run` it gives a Preview, and with `expect` it runs only if that still holds."""
    risky: tuple[str, ...] = ()
    """The arguments that make a call need a human. A destructive tool that lists none always does."""
    makes_change: bool = False
    """Its result's `change_id` is of a change that it wrote."""
    stoppable: bool = False
    """Though it writes, it can be stopped at any moment, and is when its caller leaves."""
