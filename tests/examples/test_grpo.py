import inspect
import runpy
from pathlib import Path

import pytest

from engine.serve.local import close_servers
from tests.project import OFFLINE

EXAMPLE = Path(__file__).parents[2] / "examples/grpo"
load = runpy.run_path(EXAMPLE / "environment.py")["load"]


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
        assert environment.say("That is done.") == "The user has left."
        assert environment.get_reward() == reward


def test_a_backends_tools_are_described_in_full_and_an_error_is_not_scored(project, caplog):
    project.write(OFFLINE, "concurrency = 1")
    project.edit("backends/shop/tools.py", 'return db.get("orders", order_id) |', "return 1 / 0 or")
    rows, classes = load(project.campaign)
    public = {name for name, _ in inspect.getmembers(classes["shop"], inspect.isfunction) if name[0] != "_"}
    assert public == {"reset", "get_reward", "say", "get_order", "refund", "update_ticket", "send_email"}
    environment = classes["shop"]()
    signature = inspect.signature(environment.update_ticket)
    assert str(signature) == "(*, ticket_id: str, status: str, note: str = None)"
    assert '"solved"' in inspect.getdoc(environment.update_ticket)
    environment.reset(**rows[0])
    environment.reset(**rows[0])  # which needs the place of the episode that was left open
    environment.get_order(order_id="O-1")
    assert environment.get_reward() is None
    assert "ZeroDivisionError" in caplog.text
