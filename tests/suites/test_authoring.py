"""An author's slips are named, and an author's blind spots are found."""

import pytest

from engine import InputError, Match
from engine.grading import state
from engine.suites.draft import draft
from engine.suites.folder import load_folder
from engine.suites.lint import lint_case
from engine.suites.validate import problems
from tests.sandbox.building import backend_of

pytestmark = pytest.mark.anyio
SCHEMA = """
create table People (email text primary key, name);
create table notes (id integer primary key, person references PEOPLE, body, day);
create table replies (id integer primary key, note references NOTES);
create table pairs (a, b, primary key (a, b));
insert into notes values (1, null, 'old', null);
"""
TOOLS = """
import datetime, secrets
from engine import tool

@tool(writes=True)
def enrol(db, address: str, name: str):
    "Enrol."
    return db.insert("People", email=address.lower(), name=name)

@tool(writes=True)
def note(db, body: int, day: datetime.datetime | None = None, reply: bool = False):
    "Note."
    row = db.insert("notes", body=body, day=day)
    return db.insert("replies", note=row["id"]) if reply else row

@tool(writes=True)
def invite(db):
    "Invite."
    return db.insert("notes", body=secrets.token_hex(), day="today")

@tool(writes=True)
def erase(db):
    "Erase."
    return db.delete("notes", 1)
"""
ENROL = 'reference=[Call("enrol", {"address": "Ada@example.com", "name": "Ada"})]'


def case_of(folder, name, text, schema=SCHEMA):
    backend_of(folder / "backends/d", schema, TOOLS)
    (folder / "tasks/d").mkdir(parents=True, exist_ok=True)
    (folder / "tasks/d" / name).write_text(text)
    (case,) = load_folder(folder).cases
    lint_case(case, drafting=True)
    return case


def family(folder, fields, **options):
    task = f"Task(**dict(name='n', request='Please.') | dict({fields}))"
    return case_of(folder, "f.py", f"from engine import *\ndef tasks(rng):\n    yield {task}", **options)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ("request=None", "request"),
        ("name=None", "name"),
        ("expect=Insert('notes', {})", "expect"),
        ("expect=(Insert('notes', {}) for _ in 'a')", "expect"),
        ("expect=[{'insert': 'notes'}]", r"expect\[0\]"),
        ("expect=[Update('notes', 1, {'body': 1})]", r"expect\[0\].*where"),
        ("expect=[Insert('notes', {'body': Match(at_least='5')})]", r"expect\[0\].*at_least"),
        ("expect=[Insert('notes', {'body': Match(contains=[50])})]", r"expect\[0\].*contains"),
        ("expect=[Insert('notes', {'body': [Match(any=True)]})]", r"expect\[0\].*body.*Match"),
        ("expect=[Insert('notes', {'body': float('nan')})]", r"expect\[0\].*body.*nan"),
        ("expect=[Insert('notes', {}, 'x'), Delete('notes', {'id': Match(ref='x')})]", r"expect\[1\].*where"),
        ("expect=[Insert('pairs', {}, 'x'), Insert('notes', {'body': Match(ref='x')})]", "several columns"),
        ("rows={'notes': {'body': 1}}", "rows"),
        ("rows={'notes': [{'body': object()}]}", r"rows.notes\[0\].*body"),
        ("rows={'notes': [{'body': float('nan')}]}", r"rows.notes\[0\].*nan"),
        ("reference=[('erase', {})]", "reference"),
        ("reference=[Call('note', {'body': print})]", r"reference\[0\].*body"),
        ("must_say=[50]", "must_say"),
        ("tags='refund'", "tags"),
    ],
)
def test_a_slip_in_a_family_is_named_with_its_file_and_place(tmp_path, fields, complaint):
    with pytest.raises(InputError, match=rf"f\.py.*{complaint}"):
        family(tmp_path, fields)


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("f.toml", "tasks = []", "has no tasks"),
        ("f.toml", "request = 'x'\nrows.notes = [{ body = nan }]", "nan"),
        ("f.v2.py", "", "Rename"),
        ("f.PY", "def tasks(rng): ...", "Rename"),
        ("f.py", "raise SystemExit(0)", "line 1: SystemExit"),
    ],
)
def test_a_faulty_file_is_named(tmp_path, name, text, complaint):
    with pytest.raises(InputError, match=f"{name}.*{complaint}"):
        case_of(tmp_path, name, text)


async def test_toml_dates_work_wherever_a_value_does(tmp_path):
    text = """
        request = "Note it."
        rows.notes = [{ id = 1, day = 2026-03-01T08:00:00Z }]
        reference = [{ tool = "erase" }, { tool = "note", arguments = { body = 5, day = 2026-03-02T09:00:00Z } }]
        expect = [
            { delete = "notes", where = { day = 2026-03-01T08:00:00Z } },
            { insert = "notes", values = { body = 5, day = { one_of = [2026-03-02T09:00:00Z] } } },
        ]
    """
    assert await problems(case_of(tmp_path, "f.toml", text)) == []


async def test_a_key_that_the_agent_chooses_must_be_named(tmp_path):
    blind = family(tmp_path, f"{ENROL}, expect=[Insert('People', {{'name': 'Ada'}})]")
    (problem,) = await problems(blind)
    assert "People[ada@example.com].email holds another value" in problem
    changes = await draft(blind)
    assert changes[0].values == {"email": "ada@example.com", "name": "Ada"}
    assert await problems(family(tmp_path, f"{ENROL}, expect={changes}")) == []


async def test_an_id_that_happens_to_equal_an_argument_is_still_generated(tmp_path):
    case = family(tmp_path, "reference=[Call('note', {'body': 2})], expect=[Insert('notes', {'body': 2})]")
    assert await problems(case) == []


async def test_a_draft_follows_a_foreign_key_whatever_its_case(tmp_path):
    note, reply = await draft(family(tmp_path, "reference=[Call('note', {'body': 7, 'reply': True})]"))
    assert reply.values["note"].ref == note.label


async def test_a_draft_leaves_open_only_what_differs_between_plays(tmp_path):
    changes = await draft(family(tmp_path, "reference=[Call('invite'), Call('note', {'body': 7})]"))
    assert [change.values for change in changes] == [{"body": Match(any=True), "day": "today"}, {"body": 7}]


async def test_a_draft_does_not_take_a_reused_id_for_an_update(tmp_path):
    changes = await draft(family(tmp_path, "reference=[Call('erase'), Call('note', {'body': 7})]"))
    assert [type(change).__name__ for change in changes] == ["Delete", "Insert"]


def test_text_that_no_tool_could_read_is_found_before_an_agent_looks_it_up(project):
    with (project.folder / "backends/shop/schema.sql").open("a") as schema:
        schema.write("create table legacy (name); insert into legacy values ('ok'), (cast(x'e9' as text));")
    assert project.cli("validate", project.campaign) == 2
    assert "legacy.name holds text that is not UTF-8" in project.err


async def test_rows_too_alike_to_be_paired_in_any_order_are_found(tmp_path, monkeypatch):
    # The two notes differ only two links away, in which note's reply a third note points at.
    monkeypatch.setattr(state, "MAX_ROW_COMPARISONS", 0)
    reference = "[*[Call('note', {'body': 7, 'reply': True})] * 2, Call('note', {'body': 1})]"
    expect = """[
        Insert('notes', {'body': 7}, 'a'), Insert('replies', {'note': Match(ref='a')}, 'first'),
        Insert('notes', {'body': 7}, 'b'), Insert('replies', {'note': Match(ref='b')}),
        Insert('notes', {'body': Match(ref='first')}),
    ]"""
    case = family(tmp_path, f"reference={reference}, expect={expect}")
    assert ["too many labelled rows" in problem for problem in await problems(case)] == [True]
    monkeypatch.undo()
    assert await problems(case) == []
