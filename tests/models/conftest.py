import os

import pytest

from engine.models import health, retries


@pytest.fixture(autouse=True)
def quick_and_direct(monkeypatch):
    """Short waits, and no proxy or authority from the machine that runs the tests."""
    monkeypatch.setattr(health, "FIRST_BACKOFF", 0.002)
    monkeypatch.setattr(health, "LONGEST_BACKOFF", 0.02)
    monkeypatch.setattr(retries, "FIRST_CONTACT_SECONDS", 0.1)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
