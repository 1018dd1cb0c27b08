"""Each example agent passes a bundled task, with the fake provider as its model."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks.provider import Provider, reference
from tests.project import wait_for
from tests.serve.serving import COURIER, free_port, is_open, running, server

EXAMPLES = Path(__file__).parents[2] / "examples" / "agents"


@pytest.fixture
def examples(project, monkeypatch):
    shutil.copytree(EXAMPLES, project.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("runs"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    with Provider(reference(project.listing()), reasoning=False).in_thread() as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
        monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
        monkeypatch.setenv("MODEL", "scripted")
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield project


def on_a_free_port(project, name, usual):
    port = free_port()
    project.campaign.write_text((project.folder / name).read_text().replace(usual, str(port)))
    return port


def outcomes(project):
    return sorted((trial.model, trial.status, trial.ending) for trial in project.trials())


def test_the_function_the_framework_and_the_command(examples):
    examples.edit("campaign.toml", "repeats = 2", "repeats = 1")
    assert examples.run() == 0
    assert outcomes(examples) == [(name, "pass", "done") for name in ("command", "framework", "function")]
    assert [trial.model for trial in examples.trials() if trial.agent.tokens] == ["framework"]


def test_the_webhook(examples):
    port = on_a_free_port(examples, "webhook.toml", "8701")
    with running("webhook.py", port, cwd=examples.folder):
        wait_for(lambda: is_open(port))
        assert examples.run() == 0
    assert outcomes(examples) == [("webhook", "pass", "done")] * 2


def test_the_connector(examples, monkeypatch):
    monkeypatch.setenv("CONNECTOR_TOKEN", "made-up-token-0123456789")
    port = on_a_free_port(examples, "connector.toml", "8702")
    examples.edit("campaign.toml", "[user]", "[limits]\nseconds = 60\n[user]")
    examples.edit("campaign.toml", "token_env", "wait_seconds = 60, token_env")

    def hosted_agent():
        wait_for(examples.output.exists)
        wait_for(lambda: is_open(port))
        with running("connector.py", f"http://127.0.0.1:{port}/mcp", cwd=examples.folder) as agent:
            return agent.wait(120)

    with ThreadPoolExecutor() as pool:
        agent = pool.submit(hosted_agent)
        assert (examples.run(), agent.result()) == (0, 0)
    assert outcomes(examples) == [("connector", "pass", "done")] * 2


@pytest.mark.skipif("OPENENV_PYTHON" not in os.environ, reason="OPENENV_PYTHON names no Python that has openenv")
def test_the_openenv_client(examples):
    with server(examples) as url:
        command = [os.environ["OPENENV_PYTHON"], "openenv_client.py", url, COURIER]
        assert subprocess.check_output(command, cwd=examples.folder, text=True, timeout=300) == "pass 1.0\n"
