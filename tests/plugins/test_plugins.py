"""Each file beside this one adds a kind of agent, check, suite or user, with no change to the engine."""

import json
import shutil
from pathlib import Path

import pytest

from engine.records.run import Run
from tests.project import OFFLINE, SUITE, simulated

LATE = SUITE + 'include = ["shop/late"]\n'
LOOK = '{ tool = "get_order", arguments = { order_id = "O-1" } }'
SOLVE = (
    '{ tool = "update_ticket", arguments = { ticket_id = "T-1", status = "hold" } }, '
    '{ tool = "send_email", arguments = { recipient = "ada@example.com", body = "T-1" } }'
)
ASKS_THE_USER = """
async def asks(episode):
    assert episode.request == "My parcel came after all."
    assert "update_ticket" not in [tool.name for tool in episode.tools]
    assert await episode.say("Please close the ticket.") == "I have closed it."
    return "Thank you."

async def does_it_itself(episode):
    assert (await episode.call_tool("update_ticket", {"ticket_id": "T-1", "status": "solved"})).error
"""


@pytest.fixture(autouse=True)
def plugins(project):
    for path in Path(__file__).parent.glob("*.py"):
        shutil.copy(path, project.folder)


def listed(name, calls):
    return f'[[models]]\nname = "{name}"\nkind = "listed_agent.py:Listed"\noptions.calls = [{calls}]\n'


def statuses(project):
    return {trial.model: trial.status for trial in project.trials()}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_new_kind_of_agent_is_run_and_pinned(project, workers):
    top = f"repeats = 2\nworkers = {workers}"
    assert project.write(listed("right", SOLVE) + listed("idle", LOOK) + OFFLINE, top, LATE).run() == 0
    assert statuses(project) == {"right": "pass", "idle": "fail"}
    assert project.write(listed("right", LOOK) + OFFLINE, top, LATE).run() == 2
    assert 'model "right": calls was' in project.err


def test_a_new_kind_of_check_grades_is_pinned_regrades_and_is_linted(project):
    project.write(listed("busy", f"{LOOK}, {LOOK}, {SOLVE}") + listed("brisk", SOLVE) + OFFLINE, suite=LATE).run()
    project.edit("tasks/shop/late.toml", "reply =", 'checks = ["../../call_limit.py:CallLimit"]\nreply =')
    assert project.run() == 2
    assert project.cli("regrade", project.output) == 0
    assert "made more than 3 calls   (call 4, send_email)" in project.out
    assert statuses(project) == {"busy": "fail", "brisk": "pass"}
    project.edit("call_limit.py", "most = 3", "most = 0")
    assert project.cli("validate", project.campaign) == 1
    assert "allows no call" in project.out


def test_a_new_kind_of_suite_is_selected_validated_run_and_noted(project):
    (project.folder / "statuses.txt").write_text("hold solved")
    suite = '[[suites]]\nkind = "ticket_suite.py:load"\noptions.statuses = "statuses.txt"\n'
    project.write(simulated(), "repeats = 2\nworkers = 2", suite)
    assert project.cli("validate", project.campaign) == 0
    assert project.run() == 0
    assert "from a list" in project.out
    assert {(t.task, t.status) for t in project.trials()} == {("listed/hold", "pass"), ("listed/solved", "pass")}


def test_a_user_can_open_call_its_own_tools_and_leave(project):
    (project.folder / "agents.py").write_text(ASKS_THE_USER)
    models = "".join(f'[[models]]\nname = "{n}"\nagent = "agents.py:{n}"\n' for n in ("asks", "does_it_itself"))
    assert project.write(models + OFFLINE, "repeats = 1", '[[suites]]\nkind = "self_service_user.py:load"\n').run() == 0
    trials = {trial.model: trial for trial in project.trials()}
    assert {name: (t.status, t.ending, t.tool_calls) for name, t in trials.items()} == {
        "asks": ("pass", "done", 0),
        "does_it_itself": ("fail", "done", 1),
    }
    assert [effect.table for effect in Run(project.output).detail(trials["asks"]).effects] == ["tickets"]
    assert project.cli("regrade", project.output, "--verify") == 0
    exported = project.folder / "sft.jsonl"
    assert project.cli("export", project.output, "--format", "sft", "--held-out", 0, "--output", exported) == 0
    roles = [message["role"] for message in json.loads(exported.read_text())["messages"]]
    assert roles == ["system", "user", "assistant", "user", "assistant"]


def test_an_unknown_kind_is_answered_with_the_nearest(project):
    assert project.write(simulated(), suite='[[suites]]\nkind = "bundeld"\n').run() == 2
    assert 'Did you mean "bundled"?' in project.err
