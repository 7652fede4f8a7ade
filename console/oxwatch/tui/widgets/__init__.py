"""Widgets that know nothing of calls, seals or mutants."""
