import inspect
import runpy
from pathlib import Path

import pytest

from engine.records.transcript import ToolSpec
from engine.serve.local import close_servers
from tests.project import OFFLINE

EXAMPLE = Path(__file__).parents[2] / "examples/grpo"
load, method_for, state_reward = map(
    runpy.run_path(EXAMPLE / "environment.py").get, ["load", "method_for", "state_reward"]
)


def reward_of(environment, last_words="That is done."):
    return state_reward([environment], [[{"role": "assistant", "content": last_words}]])[0]


@pytest.fixture(autouse=True)
def _close_servers():
    yield
    close_servers()


def test_one_instance_is_reused_and_rewarded_by_the_state_that_it_leaves():
    rows, classes = load(EXAMPLE / "campaign.toml")
    assert len(rows) == 72
    row = next(row for row in rows if row["task_id"] == "library/lost/1")
    environment = classes[row.pop("environment")]()
    for tool, reward in ("mark_lost", 1), ("mark_returned", 0), ("mark_lost", 1):
        loan = environment.reset(**row).split()[-1].removesuffix(".")
        assert loan in getattr(environment, tool)(loan=loan)
        assert reward_of(environment) == reward


def test_the_user_answers_through_a_tool_and_hears_the_last_message(project):
    project.write(OFFLINE, suite='[[suites]]\npath = "."\ninclude = ["shop/late"]\n')
    project.edit("tasks/shop/late.toml", "reply =", 'script = ["Yes."]\nmust_say = ["on hold"]\nreply =')
    [row], classes = load(project.campaign)
    environment = classes["shop"]()
    for last_words, reward in ("It is on hold.", 1), ("Goodbye.", 0):
        environment.reset(**row)
        assert environment.say("Shall I chase it?") == "Yes."
        environment.update_ticket(ticket_id="T-1", status="hold")
        environment.send_email(recipient="ada@example.com", body="About T-1.")
        assert reward_of(environment, last_words) == reward


def test_a_backends_tools_are_described_in_full_and_an_error_is_not_scored(project, caplog):
    project.write(OFFLINE, "concurrency = 1")
    project.edit("backends/shop/tools.py", 'return db.get("orders", order_id) |', "return 1 / 0 or")
    rows, classes = load(project.campaign)
    public = {name for name, _ in inspect.getmembers(classes["shop"], inspect.isfunction) if name[0] != "_"}
    assert public == {"reset", "say", "get_order", "refund", "update_ticket", "send_email"}
    environment = classes["shop"]()
    signature = inspect.signature(environment.update_ticket)
    assert str(signature) == "(*, ticket_id: str, status: str, note: str = None)"
    assert '"solved"' in inspect.getdoc(environment.update_ticket)
    environment.reset(**rows[0])
    environment.reset(**rows[0])  # which needs the place of the episode that was left open
    environment.get_order(order_id="O-1")
    assert reward_of(environment) is None
    assert "ZeroDivisionError" in caplog.text


def test_the_shapes_that_a_tools_arguments_refer_to_are_described_too():
    flight = {"type": "object", "properties": {"flight_number": {"type": "string"}}}
    parameters = {"properties": {"flight": {"$ref": "#/$defs/Flight"}}, "$defs": {"Flight": flight}}
    assert "flight_number" in method_for(ToolSpec("book", "Book a flight.", parameters)).__doc__
