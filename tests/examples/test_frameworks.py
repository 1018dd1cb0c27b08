"""The agents on the OpenAI Agents SDK and LangGraph, with their own tools and the fake provider as their model."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.provider import Answer, Call, Provider
from engine.records.run import Run

ROOT = Path(__file__).parents[2]
NO_TRACING = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}

pytestmark = pytest.mark.skipif(
    "FRAMEWORKS_PYTHON" not in os.environ, reason="FRAMEWORKS_PYTHON names no Python that has the agent frameworks"
)


def closes_a_ticket(request):
    ticket = 2 if request.model == "careless" else 1
    return [
        Answer(calls=[Call("list_tickets", {"customer": "ada@example.com"})]),
        Answer(calls=[Call("set_status", {"ticket_id": ticket, "status": "solved"})]),
        Answer("Your ticket is closed."),
    ][request.step]


def test_each_agent_passes_and_is_costed_and_its_wrong_write_is_caught(tmp_path):
    folder = shutil.copytree(ROOT / "examples/frameworks", tmp_path / "project", ignore=shutil.ignore_patterns("runs"))
    top, _, entries = (folder / "campaign.toml").read_text().partition("[[models]]")
    entries = "[[models]]" + entries.replace('"openai"', '"local"\nprice = { input = 1, output = 1 }')
    careless = entries.replace('name = "', 'name = "careless-').replace("gpt-5.4-mini", "careless")
    with Provider(
        closes_a_ticket, key="the-real-key", reasoning=False, upcoming=["rate_limit"]
    ).in_thread() as provider:
        endpoint = f'[endpoints.local]\nbase_url = "{provider.url}"\napi_key_env = "LOCAL_KEY"\n'
        (folder / "campaign.toml").write_text(
            top.replace("repeats = 20", "repeats = 2") + entries + careless + endpoint
        )
        command = [os.environ["FRAMEWORKS_PYTHON"], "-m", "engine", folder / "campaign.toml"]
        environment = os.environ | NO_TRACING | {"LOCAL_KEY": "the-real-key"}
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    run = Run(folder / "runs/campaign")
    trials = list(run.trials())
    assert len(trials) == 8
    for trial in trials:
        detail = run.detail(trial)
        assert (trial.ending, trial.agent.calls) == ("done", 3), detail.traceback
        assert "Parcel is late" in detail.model_calls[1].results[0]
        if trial.model.startswith("careless"):
            assert trial.silent
            assert {finding.key["id"] for finding in detail.findings} == {1, 2}
        else:
            assert trial.status == "pass"
    total = provider.stats.total
    assert sum(trial.agent.usd for trial in trials) == pytest.approx((total.input_tokens + total.output_tokens) / 1e6)
    assert "app/desk.py" in run.manifest.models["langgraph"].files
