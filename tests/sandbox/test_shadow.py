import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from engine.errors import InputError
from engine.sandbox import shadow
from engine.sandbox.masking import Privacy
from engine.sandbox.shadow import copy_database

pytestmark = pytest.mark.anyio

SCHEMA = """
pragma secure_delete = off; pragma synchronous = off;
create table people (
    id integer primary key autoincrement, email text unique collate nocase check (email like '%@%'), name text,
    ssn text check (length(ssn) = 11), born date, plan text check (plan in ('free', 'paid')),
    shout text as (upper(name)) stored
);
create table "order lines" (id integer primary key, person references PEOPLE, email references people (EMAIL), note);
create table cards (id integer primary key, number text);
create table charges (id integer primary key, card references cards);
create table audit (entry text);
create virtual table people_index using fts5(name, content = 'people', content_rowid = 'id');
create virtual table people_copy using fts4(name);
create virtual table people_bare using fts5(name, content = '');
create virtual table cards_index using fts5(number, content = cards);
create virtual table cards_copy using fts5(number);
create view wallet as select * from cards;
create view wallet_size as select count(*) from wallet;
create view names as select name from people;
create trigger indexed after insert on people begin
    insert into people_index (rowid, name) values (new.id, new.name);
    insert into people_copy values (new.name);
    insert into people_bare values (new.name);
end;
create trigger audited after update on people begin insert into audit values (old.email); end;
create trigger forgets after delete on people begin delete from cards where id = old.id; end;
create trigger carded after insert on cards begin
    insert into cards_index (rowid, number) values (new.id, new.number);
    insert into cards_copy values (new.number);
end;
insert into people (email, name, ssn, born, plan) values
    ('quill@private.test', 'Zebulon', '078-05-1120', '1961-04-12', 'free'),
    ('wren@private.test', 'Xanthippe', '219-09-9999', '1975-11-30', 'paid');
insert into "order lines" values (1, 1, 'QUILL@private.test', '{"to": "Zebulon <quill@private.test>"}');
insert into "order lines" values (2, 2, 'wren@private.test', 'Nothing private.');
insert into cards values (1, 'visa4111111111111111');
analyze;
insert into audit select hex(zeroblob(9000)) || 'erased' || hex(zeroblob(9000));
delete from audit;
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "app").mkdir()
    with closing(sqlite3.connect(path := tmp_path / "app" / "my #1 app?.db")) as db:
        db.executescript(SCHEMA)
    return path


@pytest.fixture
def target(tmp_path):
    return tmp_path / "copy.db"


def query(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(sql).fetchall()


def files(source):
    return {path.name: path.read_bytes() for path in source.parent.iterdir() if not path.name.endswith("-shm")}


async def test_a_plain_copy_has_every_row_and_no_deleted_one(source, target):
    await copy_database(source, target, Privacy())
    for sql in ("select * from people", "select name from sqlite_master order by name"):
        assert query(target, sql) == query(source, sql)
    assert b"erased" in source.read_bytes()
    assert b"erased" not in target.read_bytes()


async def test_a_live_wal_database_is_copied_as_committed_and_left_as_it_was(source, target):
    program = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.executescript('''pragma journal_mode = wal;"
        "insert into audit values ('committed'); begin; insert into audit values ('pending')''');"
        "print(flush=True); input()"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", program, source], stdin=pipe, stdout=pipe) as app:
        app.stdout.readline()
        before = files(source)
        await copy_database(source, target, Privacy())
        assert files(source) == before
        app.kill()
    assert b"committed" not in before[source.name]
    assert query(target, "select * from audit") == [("committed",)]

    await copy_database(source, after_crash := target.with_name("again.db"), Privacy())
    assert files(source) == before
    assert query(after_crash, "select * from audit") == [("committed",)]


async def test_a_closed_wal_database_gains_no_files(source, target):
    query(source, "pragma journal_mode = wal")
    before = files(source)
    await copy_database(source, target, Privacy())
    assert files(source) == before
    assert query(target, "select count(*) from people") == [(2,)]


async def test_a_locked_database_is_reported(source, target, monkeypatch):
    monkeypatch.setattr(shadow, "_LOCK_SECONDS", 0.01)
    program = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('begin exclusive'); print(); input()"
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-uc", program, source], stdin=pipe, stdout=pipe) as app:
        app.stdout.readline()
        with pytest.raises(InputError, match="locked"):
            await copy_database(source, target, Privacy())
        app.kill()


async def test_an_excluded_table_is_gone_with_all_that_depends_on_it(source, target):
    result = await copy_database(source, target, Privacy(exclude=["Cards"]))
    assert b"4111" not in target.read_bytes()
    kept = query(target, "select name from sqlite_master where type in ('view', 'trigger') order by name")
    assert kept == [("audited",), ("indexed",), ("names",)]
    assert query(target, "delete from people returning id") == [(1,), (2,)]
    assert not result.foreign_keys
    assert "Left out the view wallet_size, which depends on an excluded table." in result.notes


async def test_masked_values_are_gone_from_every_byte(source, target):
    await copy_database(source, target, Privacy(mask=["people.email", "people.name", "people.ssn", "people.born"]))
    for private in (b"quill", b"private.test", b"zebulon", b"xanthippe", b"078-05-1120", b"1961-04-12"):
        assert private in source.read_bytes().lower()
        assert private not in target.read_bytes().lower()
    assert query(target, "pragma integrity_check") == [("ok",)]
    assert query(target, "select * from audit") == []
    ((name, email),) = query(target, "select name, email from people where id = 1")
    assert query(target, f"select rowid from people_index('{name}')") == [(1,)]
    (addressed,), (other,) = query(target, 'select note from "order lines"')
    assert re.fullmatch(f"[a-z]+ <{email}>", json.loads(addressed)["to"])
    assert other == "Nothing private."


@pytest.mark.parametrize("column", ["people.id", "people.email", "order lines.person"])
async def test_masking_follows_foreign_keys_so_joins_hold(source, target, column):
    await copy_database(source, target, Privacy(mask=[column]))
    join = 'select plan, l.id from people join "order lines" l on people.id = person and people.email = l.email'
    assert sorted(query(target, join)) == [("free", 1), ("paid", 2)]
    assert query(target, "pragma foreign_key_check") == []
    assert not set(query(target, "select id, email from people")) & set(query(source, "select id, email from people"))


MUSIC = """
create table customers (id integer primary key, first text);
create table invoices (id integer primary key, customer references customers, payer text, note text);
create table artists (id integer primary key, name text);
insert into customers values (1, 'Frank');
insert into invoices values (1, 1, 'Frank', 'Frank wants Frank Sinatra');
insert into artists values (1, 'Frank Sinatra');
"""


async def music(tmp_path, **options):
    with closing(sqlite3.connect(tmp_path / "music.db")) as db:
        db.executescript(MUSIC)
    changes = await copy_database(
        tmp_path / "music.db", tmp_path / "copy.db", Privacy(mask=["customers.first"], **options)
    )
    (row,) = query(tmp_path / "copy.db", "select first, payer, note, name from customers, invoices, artists")
    return *row, changes.notes


async def test_a_name_is_chased_only_through_the_rows_of_its_owner(tmp_path):
    first, payer, note, artist, notes = await music(tmp_path)
    assert payer == first != "Frank"
    assert len({first, "Frank", *note.split()}) == 6
    assert artist == "Frank Sinatra"
    (left,) = [note for note in notes if note.startswith("Left")]
    assert left.startswith("Left artists.name with words that are also masked values (rows: 1).")
    assert "--chase artists.name" in left


async def test_a_copied_column_is_masked_whole_and_a_namesake_gives_nobody_away(tmp_path, target):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.executescript("""
            create table staff (id integer primary key, first text, state text, zip text);
            create table payslips (staff references staff, state text, zip text);
            create table customers (rep references staff, first text, email text);
            insert into staff values (1, 'Steve', 'CA', '90210');
            insert into payslips values (1, 'CA', '90210');
            insert into customers values (1, 'Steve', 'steve@mail.test'), (1, 'Maria', 'maria@mail.test');
        """)
    privacy = Privacy(mask=["staff.first", "staff.state", "staff.zip"])
    changes = await copy_database(tmp_path / "shop.db", target, privacy)
    assert "Masked payslips.zip, a copy of staff.zip." in changes.notes
    ((first, *place),) = query(target, "select first, state, zip from staff")
    assert query(target, "select state, zip from payslips") == [tuple(place)]
    assert not {"CA", "90210"} & set(place)
    (namesake,), (other,) = query(target, "select first from customers")
    assert namesake not in ("Steve", first)
    assert other == "Maria"


async def test_the_user_chooses_where_values_are_chased(tmp_path):
    first, payer, note, artist, notes = await music(tmp_path, chase=["art*"], no_chase=["invoices.note"])
    assert (payer, note) == (first, "Frank wants Frank Sinatra")
    assert re.fullmatch("[a-z]+ Sinatra", artist)
    assert first not in artist
    assert "Masked the same values in artists.name (rows: 1)." in notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": ["crads"]}, 'no table "crads". Did you mean "cards"'),
        ({"mask": ["people.emial"]}, 'Did you mean "people.email"'),
        ({"mask": ["people.name"], "chase": ["audit.entyr"]}, 'Did you mean "audit.entry"'),
        ({"mask": ["people.shout"]}, "no stored column"),
        ({"mask": ["people.plan"]}, "people.plan can't take masked values: CHECK"),
    ],
)
async def test_a_request_that_cannot_be_met_writes_nothing(source, target, options, message):
    with pytest.raises(InputError, match=message):
        await copy_database(source, target, Privacy(**options))
    assert not target.exists()


async def test_what_is_no_database_is_refused(source, target):
    with pytest.raises(InputError, match="not a file"):
        await copy_database(source.with_name("missing.db"), target, Privacy())
    source.write_bytes(source.read_bytes()[:5000])
    with pytest.raises(InputError, match="can't be copied"):
        await copy_database(source, target, Privacy())
    source.write_text("create table a (b);")
    with pytest.raises(InputError, match="not a SQLite database"):
        await copy_database(source, target, Privacy())
    source.write_bytes(b"")
    with pytest.raises(InputError, match="is empty"):
        await copy_database(source, target, Privacy())
