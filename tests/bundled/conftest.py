import pytest

from engine.suites.folder import bundled_folder, load_folder


@pytest.fixture(scope="session")
def cases():
    return {case.id: case for case in load_folder(bundled_folder()).cases}
