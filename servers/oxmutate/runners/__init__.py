"""Decide mutants by running a project's tests."""
