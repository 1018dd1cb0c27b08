"""One expected change that stands for many rows: graded, drafted and validated."""

import dataclasses

import pytest

from engine import Delete, InputError, Insert, Match, Update
from engine.suites.draft import draft
from engine.suites.folder import load_folder
from engine.suites.lint import lint_case
from engine.suites.reference import play
from engine.suites.task import Call, Task
from engine.suites.task_file import task_data, task_from
from engine.suites.validate import problems
from tests.sandbox.building import backend_of

pytestmark = pytest.mark.anyio
SCHEMA = """
create table customers (id integer primary key);
create table invoices (id integer primary key, city, customer references customers, status, seen);
create table tracks (playlist integer, track integer, primary key (playlist, track));
create table mails (id integer primary key, body);
insert into customers values (3), (4), (5);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 3010)
insert into tracks select 1 + (i > 3000), i from n;
insert into invoices
select track, iif(track <= 7, 'Oslo', 'Rome'), iif(track <= 7, 4, 5), iif(track % 2, 'open', 'paid'), 0
from tracks where track <= 30;
"""
MOVE = "update invoices set customer = 3 where customer = 4"
MOVED = '{ update = "invoices", where = { customer = 4 }, values = { customer = 3 }, count = 7 }'
CLOSED = '{ update = "invoices", where = { customer = 4 }, values = { status = "paid" }, count = 4 }'


def case_of(folder, sql, expect="", more=""):
    backend_of(folder / "backends/d", SCHEMA, settings='ignore = ["*.seen"]')
    (folder / "tasks/d").mkdir(parents=True, exist_ok=True)
    reference = f'reference = [{{ tool = "sql", arguments = {{ statements = ["{sql}"] }} }}]'
    (folder / "tasks/d/f.toml").write_text(f'request = "Please."\n{reference}\nexpect = [{expect}]\n{more}')
    (case,) = load_folder(folder).cases
    lint_case(case, drafting=True)
    return case


async def findings(case, *statements):
    played = await play(case, [Call("sql", {"statements": statements})], "")
    return [f"{finding.kind} {finding.place} {finding.text}" for finding in played.findings]


@pytest.mark.parametrize(
    ("statements", "found"),
    [
        ([MOVE], []),
        ([f"{MOVE} and id < 6"], ['missing invoices has 5 rows updated where {"customer":4}, must have 7']),
        ([MOVE, "update invoices set customer = 5 where id = 2"], ["wrong invoices[2].customer is 5, must be 3"]),
        ([f"{MOVE} or id = 9"], ["extra invoices[9].customer became 3, must stay 5"]),
        ([MOVE, "update invoices set city = 0 where id = 1"], ['extra invoices[1].city became 0, must stay "Oslo"']),
    ],
)
async def test_every_row_of_a_counted_change_is_graded(tmp_path, statements, found):
    assert await findings(case_of(tmp_path, MOVE, MOVED), *statements) == found


async def test_a_row_that_already_held_the_values_does_not_count(tmp_path):
    case = case_of(tmp_path, MOVE, CLOSED)
    assert await findings(case, "update invoices set status = 'paid', seen = 1 where customer = 4") == []
    (missing,) = await findings(case, "update invoices set status = 'paid', seen = 1 where id <= 4")
    assert "has 2 rows updated" in missing


@pytest.mark.parametrize("values", ['status = "paid", city = { any = true }', 'status = { one_of = ["paid", "met"] }'])
async def test_nor_does_it_count_for_changing_within_a_loose_match(tmp_path, values):
    case = case_of(tmp_path, MOVE, CLOSED.replace('status = "paid"', values))
    sql = "update invoices set " + ("status = 'paid', city = 'Bern'" if "city" in values else "status = 'met'")
    assert await findings(case, f"{sql} where customer = 4 and status = 'open'") == []
    assert "has 2 rows updated" in (await findings(case, f"{sql} where id <= 4"))[0]


@pytest.mark.parametrize("place", [0, 1])
async def test_overlapping_changes_share_out_their_rows(tmp_path, place):
    expect = ['{ delete = "invoices", where = { customer = 4 }, count = 3 }']
    expect.insert(place, '{ delete = "invoices", where = { status = "open", city = "Oslo" }, count = 4 }')
    case = case_of(tmp_path, MOVE, ", ".join(expect))
    assert await findings(case, "delete from invoices where customer = 4") == []
    assert len(await findings(case, "delete from invoices where id < 7")) == 1


async def test_one_mistake_on_many_rows_is_a_few_findings(tmp_path):
    found = await findings(case_of(tmp_path, MOVE, MOVED), MOVE, "delete from tracks")
    assert found[0] == "extra tracks[1, 1] was deleted"
    assert found[9:] == ["extra tracks has 3,001 more rows like these"]


@pytest.mark.parametrize(
    ("sql", "change"),
    [
        (MOVE, Update("invoices", {"customer": 4}, {"customer": 3}, count=7)),
        ("delete from tracks where playlist = 1", Delete("tracks", {"playlist": 1}, count=3000)),
        ("update invoices set status = 'void'", Update("invoices", {}, {"status": "void"}, count=30)),
        (
            "update invoices set status = 'paid' where customer = 4",
            Update("invoices", {"status": "open", "customer": 4}, {"status": "paid"}, count=4),
        ),
        ("delete from invoices where id in (1, 2, 9)", Delete("invoices", {"id": Match(one_of=[1, 2, 9])}, count=3)),
        ("insert into mails select null, 'Hi' from invoices", Insert("mails", {"body": "Hi"}, count=30)),
        (
            "insert into tracks select 9, track from tracks where track < 4",
            Insert("tracks", {"playlist": 9, "track": Match(one_of=[1, 2, 3])}, count=3),
        ),
    ],
)
async def test_a_draft_is_one_change_that_validates(tmp_path, sql, change):
    case = case_of(tmp_path, sql)
    assert await draft(case) == [change]
    task = Task(name="", request="Please.", reference=case.task.reference, expect=[change])
    drafted = dataclasses.replace(case, task=task_from(task_data(task), "f.toml"))
    assert drafted.task.expect == [change]
    lint_case(drafted)
    assert await problems(drafted) == []


async def test_a_draft_that_would_be_too_long_is_refused(tmp_path):
    with pytest.raises(InputError, match="fewer than 600 changes, and the limit is 500"):
        await draft(case_of(tmp_path, "insert into mails select null, track from tracks limit 600"))


async def test_validate_makes_each_complaint_once(tmp_path):
    blind = case_of(tmp_path, f"{MOVE}; delete from tracks", MOVED, 'ignore = ["tracks"]')
    (complaint,) = await problems(blind)
    assert "the delete of tracks[1, 1] is left out, and likewise for 3,009 more of its rows" in complaint
    (complaint,) = await problems(case_of(tmp_path, f"{MOVE}; delete from tracks", MOVED))
    assert len(complaint.splitlines()) == 11


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ('{ delete = "mails", where = { id = 1 }, count = 0 }', "must be 1 or more"),
        ('{ insert = "mails", label = "mail", count = 2 }', "a label names one row"),
    ],
)
def test_a_count_that_means_nothing_is_refused(tmp_path, change, complaint):
    with pytest.raises(InputError, match=complaint):
        case_of(tmp_path, MOVE, change)
