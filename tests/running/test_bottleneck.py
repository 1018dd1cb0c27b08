"""What a running campaign says is holding it back."""

import anyio
import pytest

from engine.config.campaign import load_campaign
from engine.running import bottleneck, progress
from engine.running.campaign import run_campaign
from tests.project import OFFLINE, served

pytestmark = pytest.mark.anyio


@pytest.fixture
def held_back(project, provider, monkeypatch):
    """Runs the campaign until its progress lines say these words."""
    monkeypatch.setattr(progress, "_PLAIN_SECONDS", 0.1)
    monkeypatch.setattr(bottleneck, "_BUSY_CORE", 100)  # here the provider's CPU would count as the worker's
    provider.settings.delay = 0.02

    async def run(words, top="", more="", endpoint=""):
        project.write(
            served(provider, "m", more=more, endpoint=endpoint) + OFFLINE, f"repeats = 500\nworkers = 1\n{top}"
        )
        said = []
        with anyio.move_on_after(30) as scope:

            def listen(line):
                said.append(line)
                if f"m: held back by {words}" in line:
                    scope.cancel()

            monkeypatch.setattr(progress, "say", listen)
            await run_campaign(load_campaign(project.campaign).select(), project.output, in_terminal=True)
        assert any(f"m: held back by {words}" in line for line in said), said[-4:]

    return run


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"top": "concurrency = 3"}, "concurrency = 3. Raise it."),
        ({"more": "concurrency = 2"}, "the model's own concurrency = 2. Raise it in [[models]]."),
        ({"top": "concurrency = 9", "endpoint": "connections = 2"}, 'the connections of endpoint "local". Raise conn'),
        ({"top": "concurrency = 9", "endpoint": "rpm = 1200\ntpm = 1e9"}, 'the rpm of endpoint "local". Raise rpm'),
        ({"top": "concurrency = 9", "endpoint": "rpm = 1e6\ntpm = 6e5"}, 'the tpm of endpoint "local". Raise tpm'),
        ({"top": "budget_usd = 0.3", "more": "price = { input = 1, output = 1 }"}, "budget_usd"),
    ],
)
async def test_the_setting_that_binds_is_named(held_back, settings, words):
    await held_back(words, **settings)


async def test_a_backends_max_open_is_named(project, held_back):
    project.edit("backends/shop/backend.toml", "ids =", "max_open = 2\nids =")
    await held_back('the max_open of backend "shop"')


async def test_a_pause_that_the_provider_asks_for_is_not_put_down_to_a_setting(provider, held_back):
    provider.settings.upcoming, provider.settings.retry_after = ["rate_limit"], 20
    await held_back("the provider's own limit", endpoint="rpm = 6000")


async def test_an_outage_is_named(provider, held_back):
    provider.settings.upcoming, provider.settings.trouble["m"] = [None] * 4, "outage"
    await held_back('errors at endpoint "local"', top="concurrency = 3")


async def test_a_busy_worker_goes_before_the_concurrency(held_back, monkeypatch):
    monkeypatch.setattr(bottleneck, "_BUSY_CORE", 1e-6)
    await held_back("the workers' CPU. Raise workers", top="concurrency = 3")
