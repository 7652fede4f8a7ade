"""The Survivors view."""
