"""What a provider's troubles do to a run's budget and its exit status."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.provider import Provider, idle

CAMPAIGN = """
repeats = 5
workers = 1
concurrency = 4
output = "run"
budget_usd = {budget}
suites = [{{ kind = "bundled", include = ["retail/*"] }}]
endpoints.local = {{ api = "anthropic-messages", base_url = "{url}", stream = true, retries = 100 }}
models = [{{ name = "m", endpoint = "local", model = "m", price = {{ input = 1, output = 1 }} }}]
user.scripted = true
judge.skip = true
"""


def engine(*arguments):
    command = [sys.executable, "-m", "engine", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=120)


def run(folder, budget, **settings):
    with Provider(idle, **settings).in_thread() as provider:
        (folder / "campaign.toml").write_text(CAMPAIGN.format(url=provider.url, budget=budget))
        done = engine(folder / "campaign.toml")
    (model,) = json.loads(engine("report", folder / "run", "--json").stdout)["models"]
    return done, model, provider.stats.total


def test_streams_that_are_cut_count_against_the_budget(tmp_path):
    done, model, total = run(tmp_path, budget=1, fault_rate=0.3, faults=("cut",))
    prompt_usd = total.input_tokens / total.answered / 1e6
    assert "budget" in done.stderr
    assert total.requests * prompt_usd < 1.05
    assert model["uncounted_cost_usd"] > 0.9 * total.faults * prompt_usd


def test_a_context_too_small_for_the_output_cap_fails_no_trial_and_stops_the_run(tmp_path):
    done, model, _ = run(tmp_path, budget=100, context_tokens=16_384, context_counts_cap=True)
    assert done.returncode == 3
    assert "Lower the output cap" in done.stderr
    assert model["failed"] == 0
