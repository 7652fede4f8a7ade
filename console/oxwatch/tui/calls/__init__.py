"""The Calls view."""
