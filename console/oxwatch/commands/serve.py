"""The `serve` and `stop` commands."""
