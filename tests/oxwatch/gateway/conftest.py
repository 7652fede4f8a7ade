import pytest


@pytest.fixture(autouse=True)
def patient_discovery(monkeypatch):
    """After ten seconds the official client would fall back to the older protocol."""
    monkeypatch.setattr("mcp.client.session.DISCOVER_TIMEOUT_SECONDS", 120)
