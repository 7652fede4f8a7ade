"""Decide Python mutants, on warm forking workers where that is safe and otherwise in fresh processes."""

from oxmutate.runners.python.runner import decide

__all__ = ["decide"]
