"""Python's sources, tests and mutants."""

from oxmutate.languages.python.finder import find_mutants
from oxmutate.languages.python.layout import discover

__all__ = ["discover", "find_mutants"]
