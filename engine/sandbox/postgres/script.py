"""Running a file of SQL, as people write it or as pg_dump does. Unlike psql, this can't be sent to another database.

A schema.sql may come from `pg_dump --no-owner --no-acl`.
"""

import re

import psycopg

from engine.errors import InputError
from engine.sandbox.postgres.address import Connection, reason
from engine.sandbox.postgres.clock import frozen

_COPY = re.compile(r"^(?P<statement>COPY [^\n]* FROM stdin;)\n(?P<rows>.*?)^\\\.$", re.I | re.MULTILINE | re.DOTALL)
_UNPORTABLE = re.compile(r"^(\\(un)?restrict \w+|SET transaction_timeout = 0;)$", re.MULTILINE)
_BLOCK_CHARS = 1 << 16
# Statements that are sent together are one transaction, in which CREATE DATABASE and DROP DATABASE are refused.
_PREFIX = "select;"


def portable(dump: str) -> str:
    """Without the lines that only psql reads, or only a server as new as pg_dump."""
    return _UNPORTABLE.sub("", dump)


def run_script(connection: Connection, script: str, where: str) -> None:
    """The clock is frozen in its statements, and the rows that follow a COPY are left as they are."""

    def refuse(error: psycopg.Error, line: int | None) -> InputError:
        place = f"{where}, line {line}" if line else where
        return InputError(
            f"{place}: {reason(error)}. It must be PostgreSQL's SQL for one database, such as "
            "`pg_dump --no-owner --no-acl` writes."
        )

    def execute(start: int, end: int) -> None:
        sql = _PREFIX + frozen(portable(script[start:end]))
        try:
            connection.execute(sql)
        except psycopg.Error as error:
            place = error.diag.statement_position
            line = 1 + script.count("\n", 0, start) + sql.count("\n", 0, int(place)) if place else None
            raise refuse(error, line) from None

    done = 0
    for block in _COPY.finditer(script):
        execute(done, block.start())
        try:
            with connection.cursor().copy(block["statement"]) as copy:
                first, last = block.span("rows")
                for start in range(first, last, _BLOCK_CHARS):
                    copy.write(script[start : min(start + _BLOCK_CHARS, last)])
        except psycopg.Error as error:
            raise refuse(error, 1 + script.count("\n", 0, block.start())) from None
        done = block.end()
    execute(done, len(script))
    connection.execute("commit")
