"""The Seals view."""
