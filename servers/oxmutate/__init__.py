"""A mutation tester that tells an agent which lines no test checks."""
