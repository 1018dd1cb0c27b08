"""Apps that keep their connections in modules, under many trials at once."""

import asyncio
import sqlite3
import sys
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from engine import InputError
from engine.suites.folder import load_folder
from engine.suites.validate import problems
from tests.project import simulated
from tests.sandbox.building import backend_of, call

pytestmark = pytest.mark.anyio
SCHEMA = "create table notes (id integer primary key, text unique); insert into notes values (1, 'first');"
SETTINGS = 'now = 2020-02-03T04:05:06Z\n[app]\ndatabase = "notes-app.db"\nrefusals = ["LookupError"]'
TOOLS = """
import asyncio, contextlib, sqlite3, time, unittest.mock
from datetime import UTC, date, datetime
import pydantic
import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from engine import tool

IMPORTED = datetime.now(UTC)
shared = sqlite3.connect("data/notes-app.db", check_same_thread=False)
cursor = shared.cursor()
engine = sa.create_engine("sqlite:///notes-app.db")
async_engine = create_async_engine("sqlite+aiosqlite:///notes-app.db")
kept = orm.Session(engine, expire_on_commit=False)
held, left_behind = [], []

def pooled(function):
    return asyncio.get_running_loop().run_in_executor(None, function)

class Base(orm.MappedAsDataclass, orm.DeclarativeBase):
    pass

class Note(Base):
    __tablename__ = "notes"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True, init=False)
    text: orm.Mapped[str]

Base.metadata.create_all(engine)
TEXTS = sa.select(Note.text).order_by(Note.id)

@tool(writes=True)
async def one_cursor(text: str):
    "Add."
    cursor.execute("insert into notes (text) values (?)", [text])
    await asyncio.sleep(0)
    shared.commit()
    cursor.execute("select text from notes order by id")
    await asyncio.sleep(0)
    return [text for (text,) in cursor]

@tool(writes=True, blocking=True)
def pool_in_threads(text: str):
    "Add."
    with orm.Session(engine) as session:
        session.add(Note(text))
        session.flush()
        time.sleep(0.001)
        session.commit()
        return session.scalars(TEXTS).all()

@tool(writes=True)
async def async_pool(text: str):
    "Add."
    async with AsyncSession(async_engine) as session:
        session.add(Note(text))
        await session.commit()
        return (await session.scalars(TEXTS)).all()

@tool(writes=True)
def one_session(text: str):
    "Add."
    first = kept.get(Note, 1)
    held.append(first)
    before, first.text = first.text, text
    kept.commit()
    return [before, first.text]

@tool
async def one_session_with_a_pause():
    "Read."
    kept.scalars(TEXTS).all()
    await asyncio.sleep(0.01)

@tool(writes=True)
def add(text: str, then_fail: bool = False):
    "Add."
    session = orm.Session(engine)
    session.add(note := Note(text))
    session.commit()
    if then_fail:
        shared.execute("delete from notes")
        raise KeyError("no such thing")
    return {"note": note, "rows": session.execute(sa.select(Note.id).order_by(Note.id))}

@tool
async def clocks(pause: float = 0):
    "Tell the time."
    await asyncio.sleep(pause)
    return [IMPORTED, datetime.now(UTC), await pooled(time.time), shared.execute("select datetime()")]

@tool
def other_file():
    "Open."
    with contextlib.suppress(Exception):
        sqlite3.connect("cache.db")

@tool
def other_server():
    "Connect."
    with contextlib.suppress(Exception):
        sa.NullPool(unittest.mock.Mock).connect()

@tool
def bug_then_log():
    "Fail."
    try:
        shared.execute("select misspelt from notes")
    finally:
        shared.execute("select 1")

@tool
def stamp(at: datetime = pydantic.Field(default_factory=lambda: datetime.now(UTC))):
    "Stamp."
    return at

@tool(writes=True)
def add_and_close():
    "Add."
    with orm.Session(engine) as session:
        session.add(note := Note("b"))
        session.commit()
    return note

@tool(writes=True)
async def add_and_leave_open():
    "Add."
    session = AsyncSession(async_engine)
    session.add(note := Note("b"))
    await session.commit()
    session.add(Note("never committed"))
    await session.flush()
    return note

@tool(writes=True)
async def add_two_at_once():
    "Add."
    await asyncio.gather(async_pool("b"), async_pool("c"))

@tool(writes=True)
async def write_later():
    "Write after the call."
    async def later():
        shared.execute("delete from notes")
    left_behind.append(asyncio.create_task(later()))

@tool
async def wait_for_it():
    "Wait."
    await left_behind.pop()

@tool
async def dispose():
    "End the pool's threads."
    await async_engine.dispose()
"""


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    return backend_of(tmp_path_factory.mktemp("app"), SCHEMA, TOOLS, SETTINGS)


@pytest.fixture
async def sandbox(backend):
    opened = await backend.template({}).open(0)
    yield opened
    await call(opened, "dispose", 99)
    await opened.close()


@pytest.mark.parametrize("name", ["one_cursor", "pool_in_threads", "async_pool", "one_session"])
async def test_no_trial_sees_the_clone_of_another(backend, sandbox, name):
    async def trial(text):
        own = await backend.template({}).open(0)
        assert await call(own, name, 1, text=text) == ["first", text]
        assert [effect.row["text"] for effect in own.effects] == [text]
        await own.close()

    await trial("alone")
    await asyncio.gather(*(trial(f"trial {n}") for n in range(60)))


async def test_a_session_that_two_trials_use_at_once_is_an_error(backend, sandbox):
    other = await backend.template({}).open(0)
    calls = [call(each, "one_session_with_a_pause", 1) for each in (sandbox, other)]
    first, second = await asyncio.gather(*calls, return_exceptions=True)
    assert first is None
    assert "one SQLAlchemy session at once" in str(second)


async def test_orm_objects_and_rows_are_results(sandbox):
    assert await call(sandbox, "add", 1, text="b") == {"note": {"id": 2, "text": "b"}, "rows": [{"id": 1}, {"id": 2}]}


@pytest.mark.parametrize("name", ["add_and_close", "add_and_leave_open"])
async def test_an_object_that_a_commit_expired_is_a_result(sandbox, name):
    assert await call(sandbox, name, 1) == {"id": 2, "text": "b"}
    assert [effect.row["text"] for effect in sandbox.effects] == ["b"]


async def test_one_writer_waits_for_another(sandbox):
    await call(sandbox, "add_two_at_once", 1)
    assert {effect.row["text"] for effect in sandbox.effects} == {"b", "c"}


async def test_a_bug_is_no_refusal_whatever_the_app_runs_next(sandbox):
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        await call(sandbox, "bug_then_log", 1)


async def test_arguments_are_checked_by_the_frozen_clock(backend, sandbox):
    assert (await call(sandbox, "stamp", 1)).startswith("2020-02-03T04:05:06")
    assert backend.as_read("stamp", {}) == {"at": "2020-02-03T04:05:06Z"}


async def test_what_an_app_commits_before_it_refuses_is_graded(sandbox):
    assert "no such thing" in (await call(sandbox, "add", 1, text="b", then_fail=True))["error"]
    assert [(effect.op, effect.row["text"], effect.call) for effect in sandbox.effects] == [("insert", "b", 1)]
    assert len(sandbox.database.find("notes")) == 2


async def test_a_broken_constraint_is_a_refusal_through_the_orm(sandbox):
    assert "UNIQUE constraint failed" in (await call(sandbox, "add", 1, text="first"))["error"]


async def test_the_clock_is_frozen_for_the_call_alone(sandbox, tmp_path):
    later = await backend_of(tmp_path, SCHEMA, TOOLS, SETTINGS.replace("2020", "2021")).template({}).open(0)
    paused = asyncio.ensure_future(call(sandbox, "clocks", 1, pause=0.05))
    await asyncio.sleep(0.01)
    assert abs(time.time() - tmp_path.stat().st_mtime) < 600
    assert (await call(later, "clocks", 1))[1].startswith("2021")
    now = datetime(2020, 2, 3, 4, 5, 6, tzinfo=UTC)
    imported, called, in_thread, in_sql = await paused
    assert datetime.fromisoformat(imported) == datetime.fromisoformat(called) == now
    assert in_thread == now.timestamp()
    assert in_sql == [["2020-02-03 04:05:06"]]


async def test_nothing_reaches_a_real_file(sandbox, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RuntimeError, match=r"opened cache\.db, which all trials would share"):
        await call(sandbox, "other_file", 1)
    with pytest.raises(RuntimeError, match="a database that is not the trial's clone"):
        await call(sandbox, "other_server", 2)
    with pytest.raises(RuntimeError, match="outside a tool call"):
        sqlite3.connect("notes-app.db").execute("create table t (v)")
    assert list(tmp_path.iterdir()) == []


async def test_a_task_that_outlives_its_call_cannot_write(sandbox):
    await call(sandbox, "write_later", 1)
    with pytest.raises(RuntimeError, match="outside a tool call"):
        await call(sandbox, "wait_for_it", 2)
    assert len(sandbox.database.find("notes")) == 1


@pytest.mark.parametrize("parameter", ["db: dict", "order_id"])
def test_a_function_is_not_given_the_database_by_mistake(tmp_path, parameter):
    tools = f"from engine import tool\n@tool\ndef get({parameter}):\n    'Get.'"
    with pytest.raises(InputError, match="would be given a Database"):
        backend_of(tmp_path, SCHEMA, tools, SETTINGS)


@pytest.mark.parametrize(
    ("tools", "complaint"),
    [
        ("def get():\n    'Get.'\norder = tool(get)\n@tool\ndef get():\n    'Get.'", 'two tools are named "get"'),
        ("import functools\nget = tool(functools.partial(print))", "must be a function, and this is a partial"),
    ],
)
def test_a_function_that_cannot_be_a_tool_is_refused(tmp_path, tools, complaint):
    with pytest.raises(InputError, match=complaint):
        backend_of(tmp_path, SCHEMA, f"from engine import tool\n{tools}", SETTINGS)


@pytest.mark.parametrize("handler", ["raise", "pass"])
def test_an_app_that_opens_another_file_as_it_is_imported_is_refused(tmp_path, monkeypatch, handler):
    monkeypatch.chdir(tmp_path)
    tools = f"import sqlite3\ntry:\n    sqlite3.connect('queue.db')\nexcept Exception:\n    {handler}"
    with pytest.raises(InputError, match=r"tools\.py, line 3: .*opened queue\.db.*keep it in memory"):
        backend_of(tmp_path, SCHEMA, tools, SETTINGS)


@pytest.mark.parametrize("settings", ["", "app.refusals = []"])
def test_a_writing_tool_that_cannot_reach_the_clone_is_refused(tmp_path, settings):
    tools = "from engine import tool\n@tool(writes=True)\ndef cancel(order_id: int):\n    'Cancel.'"
    with pytest.raises(InputError, match="the tool cancel writes, but can't reach the trial's copy"):
        backend_of(tmp_path, SCHEMA, tools, settings)


def test_an_app_that_names_no_database_cannot_open_a_real_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"opened real\.db.*app\.database is not set"):
        backend_of(tmp_path, SCHEMA, "import sqlite3\nsqlite3.connect('real.db')", "app.refusals = []")
    assert not (tmp_path / "real.db").exists()


def test_an_app_that_has_already_opened_its_real_file_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "early.db")), pytest.raises(InputError, match=r"early\.db is already open"):
        backend_of(tmp_path, SCHEMA, settings='app.database = "early.db"')


def test_a_second_app_does_not_run_the_code_of_the_first(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def load(version):
        (tmp_path / version).mkdir()
        (tmp_path / version / "twin_app.py").write_text("def get():\n    'Get.'")
        tools = "import twin_app\nfrom engine import tool\nget = tool(twin_app.get)"
        return backend_of(tmp_path / version / "backend", SCHEMA, tools, 'app.path = ".."')

    assert list(load("old").tools) == ["get"]
    with pytest.raises(InputError, match='"twin_app" was already imported from'):
        load("new")


async def test_validate_finds_a_cache_that_outlives_a_trial(tmp_path):
    tools = """
import functools, sqlite3
from engine import tool

@tool(writes=True)
@functools.cache
def erase():
    "Erase."
    with sqlite3.connect("notes-app.db") as connection:
        connection.execute("delete from notes")
"""
    backend_of(tmp_path / "backends/notes", SCHEMA, tools, SETTINGS)
    (tmp_path / "tasks/notes").mkdir(parents=True)
    task = 'request = "Erase."\nreference = [{ tool = "erase" }]\nexpect = [{ delete = "notes", where = { id = 1 } }]'
    (tmp_path / "tasks/notes/erase.toml").write_text(task)
    (problem,) = await problems(*load_folder(tmp_path).cases)
    assert "the app keeps state between trials" in problem


def test_a_table_may_be_named_by_a_subclass_of_str_as_in_an_orm(project):
    system = """
from engine import tool

class Name(str):
    pass

TABLES = {Name("notes"): {"columns": [Name("id")], "key": [Name("id")]}}
reset = lambda rows, seed: []
snapshot = lambda notes: {Name("notes"): notes}

@tool(writes=True)
def add(notes):
    "Add."
    notes.append({Name("id"): 1})
"""
    task = 'request = "Add."\nreference = [{ tool = "add" }]\nexpect = [{ insert = "notes", values = { id = 1 } }]'
    for path, text in {"backends/orm/system.py": system, "tasks/orm/add.toml": task}.items():
        (project.folder / path).parent.mkdir()
        (project.folder / path).write_text(text)
    project.write(simulated(), top="repeats = 1", suite='[[suites]]\npath = "."\ninclude = ["orm/*"]\n')
    assert project.run() == 0, project.err
    assert [trial.status for trial in project.trials()] == ["pass"]
