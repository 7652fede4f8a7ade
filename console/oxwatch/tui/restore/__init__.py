"""The screen for a rewind or a revert."""
