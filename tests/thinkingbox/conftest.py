import pytest

from engine.suites.thinkingbox.suite import load_checkout
from tests.thinkingbox.reference import checkout


@pytest.fixture(scope="session")
def suite():
    return load_checkout(checkout())


@pytest.fixture(scope="session")
def cases(suite):
    return {case.id: case for case in suite.cases}


@pytest.fixture(scope="session")
def first_cases(suite):
    """One case of each backend."""
    return {case.backend.name: case for case in reversed(suite.cases)}
