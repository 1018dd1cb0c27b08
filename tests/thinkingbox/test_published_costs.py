"""The estimate with no pilot, against what the benchmark's authors say that 20 repeats cost."""

from statistics import median

import pytest

from engine.config.campaign import Campaign
from engine.config.settings import Settings
from engine.files.documents import convert
from engine.planning.forecast import Forecast
from engine.planning.samples import Column, read_samples

# The published cost, then list prices: input, cached input, cache write and output.
PUBLISHED = {
    "gpt-5.2": (878.00, 1.75, 0.175, 1.75, 14),
    "gpt-5.4": (869.80, 2.5, 0.25, 2.5, 15),
    "gpt-5.6-sol": (800.00, 5, 0.5, 6.25, 30),
    "gpt-6-astra": (1720.60, 10, 1, 12.5, 50),
    "claude-sonnet-4-6": (1587.60, 3, 0.3, 3.75, 15),
    "claude-opus-5": (3206.00, 5, 0.5, 6.25, 25),
    "claude-opus-5-5": (1880.77, 4, 0.2, 5, 20),
    "kimi-k3": (1406.40, 3, 0.3, 3, 15),
    "qwen3.8-27b": (925.80, 0.425, 0.085, 0.53125, 2.55),
}
RATES = "input", "cached_input", "cache_write", "output"


def test_every_published_cost_is_in_its_range_and_the_middle_estimate_is_near(suite, tmp_path):
    models = [
        {"name": name, "endpoint": "openai", "model": name, "price": dict(zip(RATES, rates, strict=True))}
        for name, (_, *rates) in PUBLISHED.items()
    ]
    other = {"endpoint": "openai", "model": "other", "price": {"input": 1, "output": 1}}
    keys = {"suites": [{"kind": "bundled"}], "models": models, "user": other, "judge": other}
    selection = Campaign(tmp_path / "campaign.toml", convert(keys, Settings, "test")).select(cases=suite.cases)
    forecast, ratios = Forecast(selection, read_samples(selection, [])), []
    for name, (published, *_) in PUBLISHED.items():
        likely, low, high = forecast.range(lambda projection, name=name: projection.usage[name][0, Column.USD])
        assert low < published < high, name
        ratios.append(likely / published)
    assert median(ratios) == pytest.approx(1, abs=0.1)
