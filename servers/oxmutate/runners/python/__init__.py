"""Decide Python mutants, on warm forking workers where that is safe and in fresh processes where it is not."""

from oxmutate.runners.python.runner import decide

__all__ = ["decide"]
