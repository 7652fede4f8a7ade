"""JavaScript and TypeScript: which files are sources, and the mutants in each."""

from oxmutate.languages.javascript.finder import find_mutants
from oxmutate.languages.javascript.layout import discover
from oxmutate.languages.javascript.noise import find_noise

__all__ = ["discover", "find_mutants", "find_noise"]
