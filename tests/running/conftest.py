import pytest

from benchmarks.provider import Provider, reference


@pytest.fixture
def provider(project):
    """Every model on it solves the shop's tasks, in four calls each."""
    provider = Provider(reference(project.listing()))
    with provider.in_thread():
        yield provider
