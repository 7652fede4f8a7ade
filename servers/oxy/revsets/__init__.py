"""jj's language for naming sets of changes."""

from oxy.revsets.evaluate import select, select_one, select_whole

__all__ = ["select", "select_one", "select_whole"]
