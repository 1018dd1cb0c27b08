"""A real model behind llama.cpp, which may pass or fail: what is tested is that its trials get graded.

At temperature 0 the APIs can be compared. A blank line stops the model, since a small one goes on to repeat its call
until it meets the cap, and a reply that was cut off runs none of its calls.

    STATECHECK_LOCAL_URL=http://127.0.0.1:8080/v1 pytest tests/models/test_local_model.py -s
"""

import json
import os
import subprocess
import sys

import pytest

from tests.models.calling import every_wire

URL = os.environ.get("STATECHECK_LOCAL_URL")

pytestmark = pytest.mark.skipif(not URL, reason="set STATECHECK_LOCAL_URL to a llama.cpp server's /v1 address")

SUITE = {
    "backends/desk/schema.sql": "create table tickets (id text primary key, status text not null);",
    "backends/desk/seed/tickets.csv": "id,status\nT1,open\nT9,open\n",
    "backends/desk/policy.md": """\
You close tickets with the close_ticket tool. For example:

User: Close ticket T4.
Assistant: <tool_call>
{"name": "close_ticket", "arguments": {"ticket_id": "T4"}}
</tool_call>
""",
    "backends/desk/tools.py": '''\
from engine import Database, Row, tool


@tool(writes=True)
def close_ticket(db: Database, ticket_id: str) -> Row:
    """Close a ticket."""
    return db.update("tickets", ticket_id, status="closed")
''',
    "tasks/desk/close.toml": """\
request = "Close ticket T9."
reference = [{ tool = "close_ticket", arguments = { ticket_id = "T9" } }]
expect = [{ update = "tickets", where = { id = "T9" }, values = { status = "closed" } }]
""",
}

CAMPAIGN = """\
repeats = 2
output = "run"
suites = [{{ path = "." }}]
limits = {{ turns = 0, steps = 3 }}
user = {{ scripted = true }}

[endpoints.local]
api = "{api}"
base_url = "{url}"
stream = {stream}
connections = 1

[[models]]
name = "local"
endpoint = "local"
model = "local"
params = {{ temperature = 0, {limits} }}
price = {{ input = 1, output = 1 }}
"""


def engine(*arguments):
    done = subprocess.run([sys.executable, "-m", "engine", *arguments], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


@every_wire
def test_a_real_model_completes_graded_trials(tmp_path, api, stream):
    cap = "max_output_tokens" if api == "openai-responses" else "max_tokens"
    stop = "stop_sequences" if api == "anthropic-messages" else "stop"
    campaign = CAMPAIGN.format(api=api, url=URL, stream=json.dumps(stream), limits=f'{cap} = 64, {stop} = ["\\n\\n"]')
    for name, text in {**SUITE, "campaign.toml": campaign}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    engine(tmp_path / "campaign.toml", "--output", tmp_path / "run")
    [model] = json.loads(engine("report", tmp_path / "run", "--json"))["models"]
    print(f"\n{api}, stream={stream}: {model['passed']} passed, {model['failed']} failed")
    assert (model["passed"] + model["failed"], model["errors"]) == (2, 0)
    assert model["cost_usd"] > 0
