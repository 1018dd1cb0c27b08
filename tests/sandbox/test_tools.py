"""Tools as people write them."""

import pytest

from engine import Invariant
from tests.sandbox.building import backend_of, call

pytestmark = pytest.mark.anyio
SCHEMA = """
create table t (id text primary key, v);
create table tags (name unique on conflict ignore);
create virtual table f using fts5(body);
insert into f values ('e-mail');
"""
TOOLS = """
import dataclasses, datetime, decimal, enum
import msgspec
from engine import ToolError, tool

class Size(enum.Enum):
    BIG = "big"

@dataclasses.dataclass
class Line:
    price: decimal.Decimal
    weight: float = 1.0

class Receipt(msgspec.Struct):
    lines: list[Line]
    size: Size
    day: datetime.date | None

@tool(writes=True)
def order(db, lines: list[Line], size: Size = Size.BIG, day: datetime.date | None = None):
    "Order."
    for line in lines:
        if line.price > 100 or round(line.weight) > 100:
            raise ToolError("Too much.")
        db.insert("t", v=line.price)
    return Receipt(lines, size, day)

@tool
def ids(db):
    "List."
    for row in db.find("t"):
        yield row["id"]

@tool(writes=True)
def commits(db):
    "Commit."
    db.query("insert into t values ('kept', 1); commit")
    raise ToolError("No.")

@tool
def search(db, words: str):
    "Search."
    return db.query("select body from f where f match ?", words)

@tool
def typo(db):
    "Misspell."
    return db.query("select bdy from f")

@tool(writes=True)
def tag(db, name: str):
    "Tag."
    return db.insert("tags", name=name)

@tool(writes=True)
def put(db, text: str):
    "Put."
    db.update("f", 1, body=text)
    return db.insert("t", v=text)
"""


@pytest.fixture
async def sandbox(tmp_path):
    opened = await backend_of(tmp_path, SCHEMA, TOOLS).template({}).open(0)
    yield opened
    await opened.close()


async def test_rich_types_go_in_and_come_out(sandbox):
    receipt = await call(sandbox, "order", 1, lines=[{"price": "19.90", "weight": 1}], size="big", day="2026-03-02")
    assert receipt == {"lines": [{"price": 19.9, "weight": 1.0}], "size": "big", "day": "2026-03-02"}
    assert await call(sandbox, "ids", 2) == ["T-9001"]


@pytest.mark.parametrize("line", [{"price": "NaN"}, {"price": "-Infinity"}, {"price": 1, "weight": "nan"}])
async def test_a_number_that_is_not_finite_never_reaches_a_tool(sandbox, line):
    assert "finite" in (await call(sandbox, "order", 1, lines=[line]))["error"]
    assert sandbox.effects == []


async def test_a_tool_cannot_commit_behind_the_grader(sandbox):
    with pytest.raises(RuntimeError, match="must not commit"):
        await call(sandbox, "commits", 1)
    assert sandbox.database.find("t") == []


@pytest.mark.parametrize("words", ["e-mail", '"open', "what?"])
async def test_a_value_that_sql_cannot_use_is_the_agents_mistake(sandbox, words):
    assert "refused" in (await call(sandbox, "search", 1, words=words))["error"]


async def test_sql_that_does_not_compile_is_a_bug_in_the_tool(sandbox):
    with pytest.raises(Exception, match="bdy"):
        await call(sandbox, "typo", 1)


async def test_an_insert_that_the_schema_drops_is_refused(sandbox):
    assert await call(sandbox, "tag", 1, name="a") == {"name": "a"}
    assert "error" in await call(sandbox, "tag", 2, name="a")


async def test_a_state_that_an_invariant_cannot_read_breaks_it(sandbox):
    await call(sandbox, "put", 1, text="{not json")
    (finding,) = await sandbox.violations([Invariant("positive", "select id from t where v ->> 'n' < 0")])
    assert (finding.check, "malformed JSON" in finding.text) == ("positive", True)


async def test_new_ids_do_not_cost_a_search_through_all_the_earlier_ones(sandbox):
    statements = []
    sandbox._clone.connection.exec_trace = lambda *_: statements.append(1) or True
    await call(sandbox, "order", 1, lines=[{"price": 1}] * 200 + [{"price": 101}])
    assert len(statements) < 1000
    await call(sandbox, "order", 2, lines=[{"price": 1}] * 2)
    assert await call(sandbox, "ids", 3) == ["T-9001", "T-9002"]
