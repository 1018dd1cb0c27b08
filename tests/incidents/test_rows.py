"""Which rows a drafted task carries."""

import sqlite3
from contextlib import closing

import pytest

from engine.errors import InputError
from engine.suites.history import Step
from engine.suites.incidents.draft import draft_incident
from engine.suites.incidents.log import Log
from engine.suites.protocol import Case, Suite
from engine.suites.task import Call, Task
from tests.sandbox.building import backend_of

pytestmark = pytest.mark.anyio

SEED = """
create table customers (id integer primary key, email text unique, tier text default 'basic', spent default 0);
create table orders (id integer primary key, customer_id integer references customers, cents integer);
create table holds (order_id integer, reason text);
create table fees (name text primary key, cents integer);
insert into customers (id, email) values (1, 'ada@example.com'), (2, 'bo@example.com');
insert into orders values (1, 1, 100);
insert into fees values ('post', 5), ('wrap', 2);
"""
STRANGERS = """
with recursive n(i) as (select 100 union all select i + 1 from n where i < 159)
insert into customers (id, email) select i, i || '@example.com' from n;
insert into orders select id, id, 7 from customers where id >= 100;
"""
TOOLS = """
from uuid import uuid4

from engine import tool

@tool(writes=True)
def add_fee(db):
    "Add."
    return db.insert("fees", name=str(uuid4()))["name"]

@tool
def find(db, email: str):
    "Find."
    return db.find("customers", email=email)[0]

@tool
def revenue(db):
    "Sum."
    return db.query("select sum(cents) as cents from orders")[0]

@tool(writes=True)
def buy(db, customer_id: int, cents: int):
    "Buy."
    order = db.insert("orders", customer_id=customer_id, cents=cents + db.get("fees", "post")["cents"])
    return f"Made order {order['id']}."

@tool(writes=True)
def cancel(db, order_id: int):
    "Cancel."
    db.delete("orders", order_id)
    return "ok"
"""
ASK = Step(user="Please.")
BUY = Step(tool="buy", arguments={"customer_id": 1, "cents": 10}, result="Made order 160.")


def cancel(order):
    return Step(tool="cancel", arguments={"order_id": order}, result="ok")


async def drafted(folder, since, *steps, start=1, seed=SEED, settings=""):
    with closing(sqlite3.connect(folder / "before.db")) as db:
        db.executescript(seed + STRANGERS + since)
    case = Case("d/t", "d/t", Task(name="", request="?"), backend_of(folder / "d", seed, TOOLS, settings), Suite())
    return await draft_incident(case, Log([ASK, *steps]), folder / "before.db", start)


@pytest.mark.parametrize("settings", ["", "share_database = true"])
async def test_a_row_that_was_never_read_is_kept_if_it_bears_on_one_that_was_written(tmp_path, settings):
    since = "insert into holds values (1, 'fraud'), (100, 'other'); update customers set tier = 'gold', email = null"
    draft = await drafted(tmp_path, since, cancel(1), settings=settings)
    customers = [{"id": 1, "email": None, "tier": "gold"}]
    assert draft.task.rows == {"customers": customers, "holds": [{"order_id": 1, "reason": "fraud"}]}
    assert draft.notes == []


async def test_rows_that_decide_a_result_or_an_effect_are_found_though_nothing_names_them(tmp_path):
    look = Step(tool="find", arguments={"email": "130@example.com"})
    draft = await drafted(tmp_path, "update fees set cents = cents * 2", look, BUY)
    customers = [{"id": 130, "email": "130@example.com"}]
    assert draft.task.rows == {"customers": customers, "fees": [{"name": "post", "cents": 10}]}
    assert draft.task.expect[0].values == {"customer_id": 1, "cents": 20}


async def test_later_calls_follow_a_new_row_to_the_id_that_it_gets_here(tmp_path):
    draft = await drafted(tmp_path, "", BUY, cancel(160), cancel(1))
    assert draft.task.rows == {}
    assert [call.arguments for call in draft.task.reference[1:]] == [{"order_id": 2}, {"order_id": 1}]
    assert draft.notes == []


async def test_what_the_history_wrote_is_in_the_rows_under_its_logged_id(tmp_path):
    draft = await drafted(tmp_path, "", cancel(100), BUY, Step(user="Undo 160."), cancel(160), start=2)
    assert draft.task.rows["orders"] == [{"id": 160, "customer_id": 1, "cents": 15}]
    assert draft.task.expect[0].where == {"id": 160}
    assert draft.task.history[2]["result"] == "Made order 160."
    assert draft.notes == []


@pytest.mark.parametrize(
    ("words", "orders"),
    [
        ("Cancel order #120.", [120]),
        ("Cancel Order number 120", [120]),
        ("I am 120@example.com.", [120]),
        ("I paid 120, for the order 120.50.", []),
    ],
)
async def test_a_row_that_only_the_user_names_is_kept(tmp_path, words, orders):
    draft = await drafted(tmp_path, "", Step(agent="What is it?"), Step(user=words), cancel(1))
    assert [order["id"] for order in draft.task.rows.get("orders", [])] == orders


async def test_later_words_follow_a_new_row_to_its_id(tmp_path):
    before, after = [Step(agent="How much?"), Step(user="160")], [Step(agent="It is 160."), Step(user="Undo 160.")]
    draft = await drafted(tmp_path, "", *before, BUY, *after, cancel(160))
    assert draft.task.script == ["160", "Undo 2."]
    assert draft.task.reply == "It is 2."
    assert "says 2 where the user said 160" in draft.notes[0]


async def test_a_random_id_can_be_used_only_if_the_history_made_it(tmp_path_factory):
    steps = Step(tool="add_fee", result="f-1"), Step(user="What is f-1?"), cancel(1)
    assert (await drafted(tmp_path_factory.mktemp("unused"), "", steps[0])).task.expect
    assert (await drafted(tmp_path_factory.mktemp("late"), "", *steps, start=2)).task.rows["fees"] == [{"name": "f-1"}]
    with pytest.raises(InputError, match="add_fee makes a random id"):
        await drafted(tmp_path_factory.mktemp("whole"), "", *steps)


async def test_words_between_calls_do_not_pass_for_a_question_that_was_answered(tmp_path):
    draft = await drafted(tmp_path, "", Step(agent="Let me see."), cancel(1), Step(agent="Done."))
    assert draft.task.counterexamples == [[Call("cancel", {"order_id": 1}), "Let me see.\n\nDone."]]


async def test_a_call_that_failed_in_the_history_writes_no_rows(tmp_path):
    timed_out = Step(tool="buy", arguments=BUY.arguments, result="Timed out.", fails=True)
    draft = await drafted(tmp_path, "", timed_out, BUY, ASK, cancel(160), start=2)
    assert [order["id"] for order in draft.task.rows["orders"]] == [160]
    assert draft.notes == ["Call 1 (buy) failed in the log. If it wrote anything, add that to rows."]


async def test_a_history_that_deletes_one_of_the_backends_rows_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"call 1 deletes orders\[1\].*earlier message"):
        await drafted(tmp_path, "", cancel(1), ASK, BUY, start=2)


async def test_a_trigger_does_not_count_a_carried_row_twice(tmp_path):
    total = "update customers set spent = spent + new.cents where id = new.customer_id"
    seed = f"{SEED} create trigger total after insert on orders begin {total}; end;"
    look = Step(tool="find", arguments={"email": "100@example.com"})
    look.result = '{"id": 100, "email": "100@example.com", "tier": "basic", "spent": 7}'
    draft = await drafted(tmp_path, "", look, cancel(100), seed=seed)
    assert list(draft.task.rows) == ["orders", "customers"]
    assert draft.notes == []


async def test_a_call_that_needs_too_many_rows_gets_none_and_is_reported(tmp_path):
    draft = await drafted(tmp_path, "", Step(tool="revenue", result='{"cents": 520}'), cancel(1))
    assert draft.task.rows == {}
    assert "revenue reads more than 30 rows" in draft.notes[0]
    assert "result.cents was 520, and is now 100" in draft.notes[1]


async def test_a_row_that_the_backend_refuses_is_named(tmp_path):
    since = "delete from customers where id = 2; update customers set email = 'bo@example.com' where id = 100"
    draft = await drafted(tmp_path, since, cancel(100), cancel(101))
    assert "Left out customers[100]" in draft.notes[0]
    assert [order["id"] for order in draft.task.rows["orders"]] == [101]


async def test_only_the_backends_own_tables_and_columns_are_read(tmp_path):
    since = "alter table orders add card default '4111'; create table secrets (order_id); drop table fees"
    draft = await drafted(tmp_path, since + "; insert into secrets values (100)", cancel(100))
    assert list(draft.task.rows) == ["customers", "orders"]
    assert "4111" not in repr(draft.task)
    assert "lacks fees" in draft.notes[0]
