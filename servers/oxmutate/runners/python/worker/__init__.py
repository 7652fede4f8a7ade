"""Runs in the project's own interpreter: Python 3.9 or later, the standard library, relative imports."""
