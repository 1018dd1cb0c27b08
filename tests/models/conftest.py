import os

import pytest

from engine.models import breaker, retries


@pytest.fixture(autouse=True)
def quick_and_direct(monkeypatch):
    """Short waits, and no proxy or authority from the machine that runs the tests."""
    monkeypatch.setattr(breaker, "FIRST_BACKOFF", 0.002)
    monkeypatch.setattr(breaker, "LONGEST_BACKOFF", 0.02)
    monkeypatch.setattr(retries, "FIRST_CONTACT_SECONDS", 0.1)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
