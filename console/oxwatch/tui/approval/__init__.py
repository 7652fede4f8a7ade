"""The Approval view."""
