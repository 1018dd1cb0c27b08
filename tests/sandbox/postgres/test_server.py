import subprocess
import sys
from contextlib import closing

import pytest

from engine.errors import InputError
from engine.sandbox.postgres.address import read_address
from engine.sandbox.postgres.server import Server
from engine.suites.folder import load_backend
from tests.postgres import PASSWORD, VARIABLE, backend_of, write_backend
from tests.project import wait_for

RUN = """
import pathlib, sys, anyio
from engine.suites.folder import load_backend
trial = anyio.run(load_backend(pathlib.Path(sys.argv[1])).source.open, {}, 0)
print(flush=True)
input()
"""


def start_and_end_a_run(postgres):
    Server(read_address(postgres.url(), "url")).close()


def test_only_the_databases_of_a_dead_run_are_cleared(postgres, tmp_path):
    folder, before = write_backend(tmp_path, "create table t (a text)"), postgres.databases()
    with subprocess.Popen([sys.executable, "-c", RUN, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        made = postgres.databases() - before
        assert len(made) == 2
        lookalikes = {f"{min(made)}_kept", f"{min(made)[:-16]}{'0' * 16}", "statecheck_trial_1"}
        for name in lookalikes:
            postgres.administer(f"create database {name} owner tester")
        start_and_end_a_run(postgres)
        assert made <= postgres.databases()
        run.kill()
    maker = min(made).rsplit("_", 2)[0]
    sessions = f"select from pg_stat_activity where application_name = '{maker}' or datname ^@ '{maker}'"
    wait_for(lambda: not postgres.administer(f"select 1 where exists ({sessions})"))
    start_and_end_a_run(postgres)
    assert postgres.databases() - before == lookalikes


def test_a_run_that_ends_leaves_nothing(postgres, tmp_path):
    folder, before = write_backend(tmp_path, "create table t (a text)"), postgres.databases()
    subprocess.run([sys.executable, "-c", RUN, folder], input=b"\n", capture_output=True, check=True)
    assert postgres.databases() <= before


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("commit; drop database {other};", "cannot run inside a transaction block"),
        ("create table t (a text);\n\\connect {other}\ncreate table u (a text);", "schema.sql, line 2: syntax error"),
        ("create table t (a int);\nCOPY t (a) FROM stdin;\nx\n\\.\n", "line 2: invalid input syntax"),
    ],
)
def test_a_bad_schema_is_refused_and_reaches_no_other_database(postgres, tmp_path, script, message):
    other = postgres.application("select")
    with pytest.raises(InputError, match=message):
        backend_of(tmp_path, script.format(other=other))
    assert postgres.administer("select * from pg_stat_user_tables", other) == []


@pytest.mark.parametrize("password", ["a%zzPa55word", "a/Pa55word", "a@Pa55word"])
def test_a_misread_url_is_not_quoted(password):
    with pytest.raises(InputError, match="must be a URL such as") as refusal:
        read_address(f"postgresql://tester:{password}@localhost/app", "url")
    assert "Pa55word" not in str(refusal.value)


def test_a_wrong_password_is_not_quoted(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, postgres.url(user="tester:wrong-Pa55word"))
    with pytest.raises(InputError, match="password authentication failed") as refusal:
        backend_of(tmp_path, "")
    assert "Pa55word" not in str(refusal.value)


def test_an_address_needs_no_environment(postgres, monkeypatch):
    for name, value in {"PGHOST": postgres.socket, "PGUSER": "tester", "PGPASSWORD": PASSWORD}.items():
        monkeypatch.setenv(name, value)
    with closing(Server(read_address("postgresql:///postgres", "url"))) as server:
        made = server.create()
    assert made.url == postgres.url(made.parameters["dbname"])


def test_a_password_in_backend_toml_is_refused(postgres, tmp_path):
    (write_backend(tmp_path, "") / "backend.toml").write_text(f'[postgres]\nurl = "{postgres.url()}"')
    with pytest.raises(InputError, match="holds a password") as refusal:
        load_backend(tmp_path)
    assert PASSWORD not in str(refusal.value)


def test_a_role_that_cannot_make_databases_is_told_so(postgres):
    postgres.administer("create role guest login password 'guest'")
    server = Server(read_address(postgres.url(user="guest:guest"), "url"))
    with closing(server), pytest.raises(InputError, match="a role that has CREATEDB"):
        server.create()
