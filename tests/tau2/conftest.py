from pathlib import Path

import pytest

from engine.suites.selection import select
from engine.suites.settings import SuiteSettings
from tests.tau2.reference import checkout


@pytest.fixture(scope="session")
def cases():
    return select([SuiteSettings(kind="tau2", path=str(checkout()))], Path("campaign.toml"))
