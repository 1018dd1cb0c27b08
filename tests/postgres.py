"""The tests' own PostgreSQL server, used by a role that is no superuser and has a password."""

import json
from dataclasses import dataclass
from itertools import count

import psycopg

from engine.records.transcript import ToolCall
from engine.suites.folder import load_backend

PASSWORD = "made-up-Pa55word"
VARIABLE = "STATECHECK_POSTGRES_URL"
TOOLS = '''
from engine import ToolError, tool

@tool(writes=True)
def sql(db, statement: str):
    """Run SQL."""
    return db.query(statement)
'''


@dataclass
class Postgres:
    socket: str

    def __post_init__(self):
        self._numbers = count()
        self.administer(f"create role tester login createdb password '{PASSWORD}'")

    def url(self, database="postgres", user=f"tester:{PASSWORD}"):
        return f"postgresql://{user}@/{database}?host={self.socket}&port=5432"

    def administer(self, sql, database="postgres"):
        with psycopg.connect(self.url(database, "postgres"), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def databases(self):
        return {name for (name,) in self.administer("select datname from pg_database")}

    def application(self, script):
        """The name of a new database, such as a user would have."""
        name = f"app_{next(self._numbers)}"
        self.administer(f"create database {name} owner tester")
        with psycopg.connect(self.url(name)) as connection:
            connection.execute(script)
        return name


def write_backend(folder, schema, tools="", settings=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "schema.sql").write_text(schema)
    (folder / "tools.py").write_text(TOOLS + tools)
    (folder / "backend.toml").write_text(f'{settings}\n[postgres]\nurl_env = "{VARIABLE}"\n')
    return folder


def backend_of(folder, schema, tools="", settings=""):
    return load_backend(write_backend(folder, schema, tools, settings))


_numbers = count(1)


async def call(sandbox, tool, **arguments):
    return json.loads((await sandbox.call(ToolCall(tool, json.dumps(arguments), next(_numbers)))).text)
