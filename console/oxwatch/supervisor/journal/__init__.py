"""The record of calls and requests, in SQLite."""
