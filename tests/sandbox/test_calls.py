import sqlite3
import threading

import anyio
import pytest

from engine import InputError
from engine.records.transcript import ToolCall
from engine.sandbox import pages
from engine.sandbox.protocol import MAX_RESULT_CHARS
from engine.suites.folder import load_backend
from tests.project import SHOP
from tests.sandbox.building import TOOLS, backend_of, call

pytestmark = pytest.mark.anyio
REFUND = {"order_id": "O-1", "cents": 100, "reason": "late"}


@pytest.fixture
async def shop():
    sandbox = await load_backend(SHOP / "backends/shop").template({}).open(0)
    yield sandbox
    await sandbox.close()


async def opened(folder, schema, seed=0, **options):
    return await backend_of(folder, schema, **options).template({}).open(seed)


async def test_a_schema_is_derived_from_the_signature_and_docstring(shop):
    spec = shop.tools["refund"]
    assert (spec.description, spec.writes, spec.irreversible) == ("Return money to the customer.", True, True)
    assert spec.parameters["required"] == ["order_id", "cents", "reason"]
    assert spec.parameters["properties"]["reason"] == {"type": "string", "enum": ["damaged", "late"]}
    assert spec.parameters["properties"]["cents"]["description"] == "The amount, in US cents."


@pytest.mark.parametrize(
    ("name", "arguments", "complaint"),
    [
        ("refnud", "{}", 'Did you mean \\"refund'),
        ("refund", '{"order_id": "O-1', "not valid JSON"),
        ("refund", "[1]", "JSON object"),
        ("refund", '{"order_id": "O-1", "cents": -1, "reason": "late"}', "cents"),
        ("refund", '{"order_id": "O-1", "cents": NaN, "reason": "late"}', "not valid JSON"),
        ("get_order", '{"order_id": "O-1", "also": 1}', "unknown field"),
        ("get_order", '{"order_id": "\\ud800"}', "not valid JSON"),
        ("get_order", '{"order_id": "x\' or 1=1 --"}', "No row"),
        ("get_order", '{"order_id": ' + "[" * 100 + "]" * 100 + "}", "nested"),
    ],
)
async def test_a_bad_call_is_an_error_for_the_agent_and_changes_nothing(shop, name, arguments, complaint):
    result = await shop.call(ToolCall(name, arguments, 1))
    assert result.error
    assert complaint in result.text
    assert shop.effects == []


async def test_a_write_retried_under_one_key_applies_once_and_a_second_call_twice(shop):
    assert await call(shop, "refund", 1, "key", **REFUND) == await call(shop, "refund", 2, "key", **REFUND)
    assert (await call(shop, "refund", 3, **REFUND))["id"] == "RF-9002"
    assert [effect.call for effect in shop.effects if effect.table == "refunds"] == [1, 3]


async def test_an_id_does_not_depend_on_how_a_number_was_spelled(shop):
    row = await call(shop, "refund", 1, **REFUND | {"cents": 100.0})
    assert (row["id"], row["cents"], row["created_at"]) == ("RF-9001", 100, "2026-03-02 09:00:00")


async def test_a_call_is_atomic_even_against_deferred_keys_and_overlapping_calls(tmp_path):
    schema = "create table a (k integer primary key); create table b (k references a deferrable initially deferred);"
    sandbox = await opened(tmp_path, schema)
    refused = await call(sandbox, "sql", 1, statements=["insert into a values (1)", "insert into b values (9)"])
    assert "FOREIGN KEY" in refused["error"]
    async with anyio.create_task_group() as group:
        group.start_soon(
            lambda: call(sandbox, "sql", 2, statements=["insert into a values (2)"] + ["select 1"] * 3, refuse=True)
        )
        group.start_soon(lambda: call(sandbox, "sql", 3, statements=["insert into a values (3)"]))
    assert sandbox.database.find("a") == [{"k": 3}]
    assert [effect.row for effect in sandbox.effects] == [{"k": 3}]


@pytest.mark.parametrize("statement", ["drop table t", "ALTER TABLE t rename to u"])
async def test_a_change_that_no_effect_could_show_is_refused(tmp_path, statement):
    sandbox = await opened(tmp_path, "create table t (n); insert into t values ('drop')")
    assert "refused" in (await call(sandbox, "sql", 1, statements=[statement]))["error"]
    assert await call(sandbox, "sql", 2, statements=["select * from t where n = 'drop'"]) == [{"n": "drop"}]


async def test_randomness_follows_the_seed(tmp_path):
    async def drawn(seed):
        sandbox = await opened(tmp_path, "create table t (id text primary key default (hex(randomblob(8))), n)", seed)
        return await call(sandbox, "sql", 1, statements=["insert into t (n) values (random()) returning *"])

    assert await drawn(1) == await drawn(1) != await drawn(2)


async def test_a_runaway_statement_and_a_huge_result_are_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "STATEMENT_SECONDS", 0.05)
    sandbox = await opened(tmp_path, "create table t (n)")
    endless = "insert into t with recursive c(n) as (select 1 union all select n + 1 from c) select max(n) from c"
    assert "stopped" in (await call(sandbox, "sql", 1, statements=[endless]))["error"]
    result = await sandbox.call(ToolCall("sql", '{"statements": ["select hex(zeroblob(200000))"]}', 2))
    assert len(result.text) < MAX_RESULT_CHARS + 100
    assert "[cut:" in result.text


async def test_a_blocking_tool_runs_off_the_loop(tmp_path):
    tools = (
        "import threading\nfrom engine import tool\n@tool(blocking=True)\ndef where(db):\n"
        " 'Say.'\n db.insert('t', n=1)\n return threading.get_ident()"
    )
    sandbox = await opened(tmp_path, "create table t (n)", tools=tools)
    assert await call(sandbox, "where", 1) != threading.get_ident()
    assert len(sandbox.effects) == 1


async def test_a_clone_of_a_large_database_holds_only_the_pages_it_wrote(tmp_path):
    with sqlite3.connect(tmp_path / "database.db") as db:
        db.execute("pragma journal_mode = wal")
        db.execute("create table t (k integer primary key, v)")
        db.executemany("insert into t (v) values (?)", [("x" * 1000,)] * 5000)
    db.close()
    template = backend_of(tmp_path, "").template({"t": [{"k": 7, "v": "task"}]})
    sandbox = await template.open(0)
    await call(sandbox, "sql", 1, statements=["update t set v = 'trial' where k = 7"])
    assert [(effect.was, effect.row["v"]) for effect in sandbox.effects] == [({"v": "task"}, "trial")]
    assert template.pages.image is template.backend.pages.image
    assert len(template.pages.written) < 5


async def test_a_sql_dump_with_a_search_index_is_a_backend(tmp_path):
    db = sqlite3.connect(":memory:")
    db.executescript("create table t (k integer primary key autoincrement, b blob); insert into t (b) values (x'01');")
    dump = "pragma journal_mode = wal;\n" + "\n".join(db.iterdump()) + "create virtual table f using fts5(a);"
    sandbox = await opened(tmp_path, dump)
    assert await call(sandbox, "sql", 1, statements=["select * from t"]) == [{"k": 1, "b": {"$blob": "01"}}]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"schema": "create table t (a);\n\ncreate tabel u (b);"}, "schema.sql, in the statement from line 3"),
        ({"tools": TOOLS.replace('"""Run statements."""', "")}, "needs a docstring"),
        ({"tools": TOOLS.replace("refuse: bool", "refuse")}, '"refuse" must be a single parameter with a type'),
        ({"tools": "import nowhere"}, "tools.py, line 1: ModuleNotFoundError"),
        ({"settings": 'ignore = ["t.b"]'}, 'Did you mean "t.a"'),
        ({"settings": 'invariants = [{name = "x", never = "delete from t"}]'}, "must be a SELECT"),
        ({"settings": 'invariants = [{name = "x", never = "select 1); delete from t; select (1"}]'}, "single SELECT"),
    ],
)
async def test_a_faulty_backend_is_refused_with_the_place(tmp_path, options, complaint):
    with pytest.raises(InputError, match=complaint):
        backend_of(tmp_path, **{"schema": "create table t (a)"} | options)
