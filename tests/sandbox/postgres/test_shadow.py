import anyio
import psycopg
import pytest

from engine.cli import main
from engine.suites.folder import load_backend
from tests.postgres import PASSWORD, VARIABLE

SCHEMA = r"""
create type plan as enum ('free', 'paid');
create table people (
    id integer primary key generated always as identity, first varchar(8), email text unique, plan plan,
    zip varchar(6) check (zip ~ '^902'), token uuid, host inet, aliases text[], born date, pay numeric(6, 2),
    words tsvector, shout text generated always as (upper(first)) stored, seen timestamptz default now()
);
create table cards (id serial primary key, number text);
create table orders (id serial primary key, person integer references people, card integer references cards,
    status text, body jsonb, raw bytea);
create table badges (person integer references people, first varchar(7));
create table artists (name text);
create schema audit;
create table audit.events (year integer, what text) partition by list (year);
create table audit.rest partition of audit.events default;
create view wallet as select * from cards;
insert into people (first, email, plan, zip, token, host, aliases, born, pay, words) values
    ('Zebulon', 'quill@private.test', 'free', '90210', 'abcdef12-0000-0000-0000-000000000000', '192.168.7.7',
     '{"Big Zeb"}', '1961-04-12', 1234.56, 'zebulon');
insert into cards (number) values ('visa4111');
insert into orders (person, card, status, body, raw) values
    (1, 1, 'new', '{"to": "Zebulon <quill@private.test>"}', '\x00ff'), (1, null, E'a\tb\\c\r\n\\.\nnow()', null, null);
insert into badges values (1, 'Zebulon');
insert into artists values ('Zebulon Sinatra');
insert into audit.events values (2025, 'Mailed quill@private.test');
create materialized view tally as select count(*) from orders;
"""
FOR_A_SUPERUSER = """
create extension pg_stat_statements;
create view slow as select query from pg_stat_statements;
create extension postgres_fdw;
create server other foreign data wrapper postgres_fdw;
create user mapping for tester server other options (password 'visa');
create foreign table far (a text) server other;
comment on table people is 'Ask quill@private.test';
"""


@pytest.fixture(scope="module")
def source(postgres):
    """A database, and a role that can only read it."""
    name = postgres.application(SCHEMA)
    postgres.administer(f"{FOR_A_SUPERUSER} alter database {name} set search_path = audit, public", name)
    postgres.administer(f"create role reader login password '{PASSWORD}' in role pg_read_all_data")
    return name


def init(postgres, source, folder, *words):
    url = postgres.url(source, f"reader:{PASSWORD}")
    return main(["init", str(folder), "--from-db", url, "--server", postgres.url(), *words])


async def read(folder, *queries):
    database = await load_backend(folder / "backends" / "app").source.open({}, 0)
    with psycopg.connect(database.url) as connection:
        results = [connection.execute(sql).fetchall() for sql in queries]
    await database.close()
    return results


def test_a_plain_copy_has_every_row_and_validates(postgres, source, tmp_path, capsys, monkeypatch):
    assert main(["init", str(tmp_path), "--from-db", postgres.url(source)]) == 0
    assert PASSWORD not in "".join(capsys.readouterr())
    assert not any(PASSWORD in path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    monkeypatch.delenv(VARIABLE)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert main(["validate", str(tmp_path / "campaign.toml")]) == 0
    queries = [f"table {name}" for name in ("people", "orders", "wallet", "tally", "events")]
    *copied, next_id = anyio.run(read, tmp_path, *queries, "select nextval('orders_id_seq')")
    assert copied == [postgres.administer(sql, source) for sql in queries]
    assert next_id == [(3,)]


def test_what_is_excluded_or_masked_is_in_no_file(postgres, source, tmp_path, capsys):
    columns = ("id", "first", "email", "token", "host", "aliases", "born", "pay")
    assert init(postgres, source, tmp_path, "--exclude=cards", *(f"--mask=people.{name}" for name in columns)) == 0
    said = " ".join(capsys.readouterr().err.split())
    for name in ("view wallet", "foreign key orders_card_fkey", "extension pg_stat_statements", "foreign table far"):
        assert f"Left out the {name}" in said
    for note in ("--chase artists.name", "people.words", "badges.first, a copy of people.first"):
        assert note in said
    written = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file()).lower()
    for private in ("visa", "private.test", "abcdef12", "192.168", "big zeb", "1961-04-12", "1234.56"):
        assert private not in written
    assert written.count("zebulon") == written.count("zebulon sinatra") > 0
    join = "select email, body->>'to', what from people join orders on person = people.id, audit.events where card = 1"
    ((email, to, what),), [(next_id,)] = anyio.run(read, tmp_path, join, "select nextval('people_id_seq')")
    assert to.endswith(f" <{email}>")
    assert what == f"Mailed {email}"
    assert next_id > 10**8


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--exclude=crads", 'Did you mean "cards"'),
        ("--mask=people.plan", "people.plan can't take masked values"),
        ("--mask=people.shout", "no stored column"),
        ("--mask=people.zip", 'violates check constraint "people_zip_check"'),
    ],
)
def test_a_request_that_cannot_be_met_writes_nothing(postgres, source, tmp_path, capsys, flag, message):
    assert init(postgres, source, tmp_path, flag) == 2
    assert message in " ".join(capsys.readouterr().err.split())
    assert not any(tmp_path.iterdir())
