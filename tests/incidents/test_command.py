"""From an incident to a task, through the command line."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from engine.suites.task_file import read_tasks
from tests.incidents.logs import LOOK, SOLVE, TURNS, chat
from tests.project import OFFLINE, SHOP

NEW = "tasks/shop/solved_early.toml"
AGENTS = """
import json

async def handle(episode, status):
    if not episode.history:
        assert await episode.say("Which order?") == "O-7."
    (ticket,) = json.loads((await episode.call_tool("get_order", {"order_id": "O-7"})).text)["tickets"]
    await episode.call_tool("update_ticket", {"ticket_id": ticket["id"], "status": status})
    return "It is sorted."

async def faulty(episode):
    return await handle(episode, "solved")

async def right(episode):
    return await handle(episode, "hold")
"""


@pytest.fixture
def shop(project):
    with closing(sqlite3.connect(project.folder / "before.db")) as db, db:
        db.executescript((SHOP / "backends/shop/schema.sql").read_text())
        orders = [(f"O-{n}", f"{n}@example.com", 100) for n in range(100, 300)] + [("O-7", "cy@example.com", 900)]
        db.executemany("insert into orders (id, customer, paid_cents) values (?, ?, ?)", orders)
        db.execute("insert into tickets (id, order_id) select 'T' || substr(id, 2), id from orders")
    (project.folder / "agents.py").write_text(AGENTS)
    agents = "".join(f'[[models]]\nname = "{name}"\nagent = "agents.py:{name}"\n' for name in ("faulty", "right"))
    return project.write(
        OFFLINE + agents, "repeats = 1", '[[suites]]\npath = "."\nexclude = ["*/late", "*/damaged/*"]\n'
    )


def draft(project, *flags, turns=TURNS, task="shop/solved_early"):
    (log := project.folder / "log.json").write_text(json.dumps(chat(turns)))
    return project.cli("draft", project.campaign, task, "--from", log, "--db", project.folder / "before.db", *flags)


def correct(project, name=NEW):
    """The one edit: below the marked line, solved becomes hold."""
    kept, mark, rest = (project.folder / name).read_text().partition("# TO CORRECT")
    (project.folder / name).write_text(kept + mark + rest.replace('"solved"', '"hold"'))


@pytest.mark.parametrize("start", [1, 2])
def test_one_command_and_one_edit_give_a_valid_task_that_only_the_faulty_agent_fails(shop, start):
    assert draft(shop, "--write", "--start", start) == 0
    assert "real data, which is not masked" in shop.err
    assert "1 of orders, 1 of tickets" in shop.err
    assert "differs" not in shop.err
    (task,) = read_tasks(shop.folder / NEW)
    assert task.rows == {
        "orders": [{"id": "O-7", "customer": "cy@example.com", "paid_cents": 900}],
        "tickets": [{"id": "T-7", "order_id": "O-7"}],
    }
    assert (task.request, task.script, len(task.history)) == [(TURNS[0][1], ["O-7."], 0), ("O-7.", [], 2)][start - 1]

    assert shop.cli("validate", shop.campaign) == 1
    assert "makes the same calls as counterexamples[0]" in shop.out
    assert shop.run() == 2

    correct(shop)
    assert shop.cli("validate", shop.campaign) == 0
    assert shop.run() == 0
    assert shop.verdicts() == {
        ("faulty", "shop/solved_early", 0): ("fail", ("wrong",), ("tickets.status",)),
        ("right", "shop/solved_early", 0): ("pass", (), ()),
    }

    trial = "--from", shop.output, "--model", "faulty"
    assert shop.cli("draft", shop.campaign, "shop/again", *trial[:2]) == 2
    assert shop.cli("draft", shop.campaign, "shop/again", *trial, "--write") == 0
    assert read_tasks(shop.folder / "tasks/shop/again.toml") == [task]


def test_a_result_that_differs_from_the_log_is_reported_and_the_time_can_be_set(shop):
    refund = {"order_id": "O-7", "cents": 900, "reason": "late"}
    result = {"id": "re_3Kx", **refund, "created_at": "2026-05-01 10:00:00"}
    turns = [*TURNS[:3], ("refund", refund, str(result)), ("refund", refund, "Refunded."), ("web_search", {}, "")]
    assert draft(shop, turns=turns) == 0
    assert not (shop.folder / NEW).exists()
    assert 'Call 1 (refund) differs from the log: result.created_at was "2026-05-01 10:00:00", and is now' in shop.err
    assert "Call 2 (refund) differs from the log: it is refused with" in shop.err
    assert "web_search, which is no tool" in shop.err
    assert draft(shop, "--now", "2026-05-01T12:00+02:00", "--write", turns=turns) == 0
    assert "Call 1" not in shop.err
    (task,) = read_tasks(shop.folder / NEW)
    assert task.now == datetime(2026, 5, 1, 10, tzinfo=UTC)
    assert [call.fails for call in task.reference] == [False, True]


def test_an_incident_joins_a_file_of_tasks_without_taking_its_checks(shop):
    path, text = (
        shop.folder / "tasks/shop/many.toml",
        '# Ours.\nrubrics = ["Kind?"]\nrequest = "Hi."\n[[tasks]]\nname = "a"\n',
    )
    path.write_text(text)
    assert draft(shop, "--write", task="shop/many/b") == 0
    assert path.read_text().startswith(text)
    assert [(task.name, task.rubrics) for task in read_tasks(path)] == [("a", ["Kind?"]), ("b", [])]
    assert draft(shop, "--write", task="shop/many/b") == 2


def test_the_calls_are_made_at_the_time_that_the_task_takes_from_its_file(shop):
    path = shop.folder / "tasks/shop/many.toml"
    path.write_text('now = 2026-05-01T10:00:00Z\n[[tasks]]\nname = "a"\nrequest = "Hi."\n')
    refund = {"order_id": "O-7", "cents": 900, "reason": "late"}
    result = json.dumps({"id": 1, **refund, "created_at": "2026-05-01 10:00:00"})
    assert draft(shop, turns=[TURNS[0], ("refund", refund, result)], task="shop/many/b") == 0
    assert "differs" not in shop.err


def test_an_opening_of_the_agents_can_be_kept(shop):
    turns = [("assistant", "Shall I close T-7?"), ("user", "No."), SOLVE]
    assert draft(shop, turns=turns) == 0
    assert '"Shall I close T-7?". To keep it, add --start 1.' in shop.err
    assert draft(shop, "--start", 1, "--write", turns=turns) == 0
    assert read_tasks(shop.folder / NEW)[0].history == [{"agent": "Shall I close T-7?"}]


def test_expect_can_be_drafted_for_an_incident_in_which_nothing_was_done(shop):
    assert draft(shop, "--write", turns=[("user", "Hold T-7."), ("assistant", "Done.")]) == 0
    hold = '{ tool = "update_ticket", arguments = { ticket_id = "T-7", status = "hold" } }'
    shop.edit(NEW, "reference = []", f"reference = [{hold}]")
    assert shop.cli("draft", shop.campaign, "shop/solved_early", "--write") == 0
    assert shop.cli("validate", shop.campaign) == 0


def test_any_text_and_null_come_back_from_the_file_as_they_were(shop):
    words = "a \"quote\" \\ ''' \x1b[2J \x9b \u202e\n[[tasks]]\n# no comment"
    arguments = {"ticket_id": "T-7", "status": "solved", "note": None, words: [{}, None]}
    assert draft(shop, turns=[("user", words), LOOK, ("update_ticket", arguments, "Bad."), SOLVE]) == 0
    assert (shop.out + shop.err).replace("\n", "").isprintable()
    (shop.folder / NEW).write_text(shop.out)
    (task,) = read_tasks(shop.folder / NEW)
    assert (task.request, task.reference[1].arguments) == (words, arguments)


@pytest.mark.parametrize(
    ("task", "flags", "complaint"),
    [
        ("shop/late", [], "has that task already"),
        ("shop/damaged/new", [], "is not TOML"),
        ("shop/../out", [], "must be backend/file"),
        ("shpo/new", [], 'Did you mean "shop"'),
        ("shop/new", ["--start", 3], "from 1 to 2"),
        ("shop/new", ["--now", "Monday"], "must be a time"),
        ("shop/new", ["--repeat", 0], "is not a run"),
        ("shop/new", ["--db", SHOP / "tasks/shop/late.toml"], "is not a SQLite database"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(shop, task, flags, complaint):
    before = {path: path.read_bytes() for path in shop.folder.glob("tasks/*/*.*")}
    assert draft(shop, "--write", *flags, task=task) == 2
    assert complaint in shop.err
    assert {path: path.read_bytes() for path in shop.folder.glob("tasks/*/*.*")} == before
