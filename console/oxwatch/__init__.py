"""Watch coding agents work, and decide on their destructive calls."""
