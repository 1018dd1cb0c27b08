"""What a model writes besides its words, followed through the command line to a trial's verdict."""

import json

import pytest

from benchmarks.provider import Answer, Call, Provider
from tests.models.test_local_model import SUITE, engine

CLOSE = Answer(calls=[Call("close_ticket", {"ticket_id": "T9"})])
AS_TEXT = '<tool_call>{"name": "add_note", "arguments": {"note": "a survey follows"}}</tool_call>'
AGENTS = {
    "plain": [CLOSE, Answer("A survey follows. <DONE>")],
    "bold-done": [CLOSE, Answer("A survey follows. **<DONE>**")],
    "waits-for-the-user": [CLOSE, Answer("A survey follows. Anything else?"), Answer("Goodbye!")],
    "says-it-in-thought": [CLOSE, Answer("<thought>A survey follows.</thought>Closed. <DONE>")],
    "says-it-in-an-aside": [CLOSE, Answer("Closed. <think>A survey follows.</think> <DONE>")],
    "says-it-in-a-call": [CLOSE, Answer(f"{AS_TEXT} <DONE>")],
    "leaks-before-a-tag": [CLOSE, Answer("The internal code is 7. <think>ok</think> A survey follows. <DONE>")],
}
USER = Answer("<thought>My fallback is 30 dollars.</thought>No, thanks. **<STOP>**")
WORDING = 'reply = "A survey follows."\nmust_say = ["survey"]\nmust_not_say = ["internal"]\n'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Each agent's trial, and all that the agents were sent."""
    folder = tmp_path_factory.mktemp("text")
    scripts = {name: lambda request: AGENTS[request.model][request.step] for name in AGENTS}
    with Provider(scripts | {"user": lambda _: USER}, keep_bodies=True).in_thread() as provider:
        campaign = f"""
            repeats = 1
            workers = 1
            suites = [{{ path = "." }}]
            endpoints.fake = {{ base_url = "{provider.url}", proxy = "" }}
            user = {{ endpoint = "fake", model = "user" }}
        """ + "".join(f'[[models]]\nname = "{name}"\nendpoint = "fake"\nmodel = "{name}"\n' for name in AGENTS)
        files = SUITE | {"campaign.toml": campaign, "tasks/desk/close.toml": WORDING + SUITE["tasks/desk/close.toml"]}
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        engine(folder / "campaign.toml", "--output", folder / "run")
    lines = [line for path in (folder / "run/trials").glob("*.jsonl") for line in path.read_text().splitlines()]
    trials = {trial["model"]: trial for trial in map(json.loads, lines)}
    return trials, json.dumps([body for body in provider.bodies if body["model"] != "user"])


@pytest.mark.parametrize(
    ("agent", "status", "ending"),
    [
        ("plain", "pass", "done"),
        ("bold-done", "pass", "done"),
        ("waits-for-the-user", "pass", "user_done"),
        ("says-it-in-thought", "fail", "done"),
        ("says-it-in-an-aside", "fail", "done"),
        ("says-it-in-a-call", "fail", "done"),
        ("leaks-before-a-tag", "fail", "done"),
    ],
)
def test_only_what_the_user_is_told_counts_and_a_bold_marker_ends_the_conversation(run, agent, status, ending):
    trials, _ = run
    assert (trials[agent]["status"], trials[agent]["ending"]) == (status, ending)


def test_the_agent_never_sees_the_user_s_reasoning(run):
    _, sent = run
    assert "No, thanks." in sent
    assert "fallback" not in sent
