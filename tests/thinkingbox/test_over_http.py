"""The whole benchmark, from the command line, through a provider on loopback."""

import json
import subprocess
import sys

from benchmarks.provider import Provider, idle, judge, reference, user
from tests.thinkingbox.reference import checkout

CAMPAIGN = """
repeats = 1
output = "run"
suites = [{{ kind = "thinkingbox", path = {path} }}]
endpoints.local = {{ api = "openai-chat", base_url = "{url}" }}
models = [
    {{ name = "reference", endpoint = "local", model = "reference" }},
    {{ name = "idle", endpoint = "local", model = "idle" }},
]
user = {{ endpoint = "local", model = "user" }}
judge = {{ endpoint = "local", model = "judge" }}
"""


def engine(*arguments):
    done = subprocess.run([sys.executable, "-m", "engine", *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_the_reference_agent_passes_every_task_and_an_idle_one_passes_one(tmp_path):
    campaign, path = tmp_path / "campaign.toml", json.dumps(str(checkout().resolve()))
    campaign.write_text(CAMPAIGN.format(path=path, url="http://127.0.0.1:1/v1"))
    tasks = json.loads(engine("tasks", campaign, "--json"))
    with Provider({"reference": reference(tasks), "idle": idle, "user": user, "judge": judge}).in_thread() as provider:
        campaign.write_text(CAMPAIGN.format(path=path, url=provider.url))
        printed = engine(campaign)
    models = json.loads(engine("report", tmp_path / "run", "--json"))["models"]
    counts = {model["name"]: (model["passed"], model["failed"], model["errors"]) for model in models}
    assert counts == {"reference": (507, 0, 0), "idle": (1, 506, 0)}
    assert "BM25" in printed
