import json

import pytest

from tests.project import OFFLINE

AGENT = '[[models]]\nname = "x"\nagent = "agent.py:act"\n' + OFFLINE
ENDPOINT = '[endpoints.e]\napi = "openai-chat"\nbase_url = "http://127.0.0.1:1/v1"\napi_key_env = "LLM"\n'
WRITTEN_OUT = "sk-" + "written0ut" * 3


@pytest.mark.parametrize("error", ["ValueError", "engine.ProviderError"])
def test_a_key_that_an_agents_exception_quotes_is_not_recorded(project, monkeypatch, error):
    monkeypatch.setenv("LLM", "first-hidden-value")
    monkeypatch.setenv("OTHER_API_KEY", "second-hidden-value")
    (project.folder / "agent.py").write_text(
        "import os, engine\nasync def act(episode):\n"
        f"    raise {error}(f\"refused {{os.environ['LLM']}} {{os.environ['OTHER_API_KEY']}} {WRITTEN_OUT}\")\n"
    )
    project.write(ENDPOINT + AGENT).run()
    stored = project.out + project.err + "".join(path.read_text() for path in project.output.rglob("*.jsonl"))
    assert "refused [secret] [secret] [secret]" in stored
    assert "hidden-value" not in stored
    assert WRITTEN_OUT not in stored


def test_finished_trials_that_an_agent_holds_in_a_cycle_are_freed(project):
    (project.folder / "agent.py").write_text(
        "import weakref\nalive = weakref.WeakSet()\nasync def act(episode):\n"
        "    episode.itself = episode\n    alive.add(episode)\n    print(len(alive))\n"
    )
    err = project.write(AGENT, "repeats = 200\nconcurrency = 4").start().communicate()[1]
    alive = [json.loads(line) for line in err.splitlines() if line.isdigit()]
    assert len(alive) == 600
    assert max(alive) < 120
