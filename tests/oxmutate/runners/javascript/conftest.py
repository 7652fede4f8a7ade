import pytest


@pytest.fixture(autouse=True)
def no_extra_certificates(monkeypatch):
    """To read them takes Node twice as long as the rest of its start, and no test here uses TLS."""
    monkeypatch.delenv("NODE_EXTRA_CA_CERTS", raising=False)
