"""The whole benchmark, from the command line, through a provider on loopback."""

import json

from benchmarks.provider import Provider
from benchmarks.tau2_scripts import Tau2Scripts
from tests.tau2.reference import IDLE_PASSES, checkout
from tests.thinkingbox.test_over_http import engine

CAMPAIGN = """
repeats = 1
output = "run"
suites = [{{ kind = "tau2", path = {path} }}]
endpoints.local = {{ api = "openai-chat", base_url = "{url}" }}
models = [
    {{ name = "reference", endpoint = "local", model = "agent" }},
    {{ name = "idle", endpoint = "local", model = "idle" }},
]
user = {{ endpoint = "local", model = "user" }}
judge = {{ endpoint = "local", model = "judge" }}
"""


def test_the_reference_agent_passes_every_task_and_an_idle_one_passes_the_known_ones(cases, tmp_path):
    campaign = tmp_path / "campaign.toml"
    with Provider(Tau2Scripts(cases.values()).by_name()).in_thread() as provider:
        campaign.write_text(CAMPAIGN.format(path=json.dumps(str(checkout())), url=provider.url))
        printed = engine(campaign)
    models = {model["name"]: model for model in json.loads(engine("report", tmp_path / "run", "--json"))["models"]}
    counts = {name: (model["passed"], model["failed"], model["errors"]) for name, model in models.items()}
    assert counts == {"reference": (375, 0, 0), "idle": (29, 346, 0)}
    assert {task for task, tally in models["idle"]["per_task"].items() if tally["passed"]} == IDLE_PASSES
    assert {domain: each["pass_at_1"] for domain, each in models["idle"]["without_idle_passes"].items()} == {
        "tau2-airline": 0.0,
        "tau2-retail": 0.0,
    }
    assert "bm25" in printed
    assert "WARNING" not in printed
