"""A trial's PostgreSQL database, as its tools see it. It has the methods of SQLite's `Database`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any

import psycopg
from psycopg.types.json import Jsonb

from engine.errors import ToolError, suggest
from engine.records.transcript import Row
from engine.sandbox.database import FIRST_ID
from engine.sandbox.layout import quoted
from engine.sandbox.postgres.catalog import Table
from engine.sandbox.postgres.clock import NOT_CODE, frozen
from engine.sandbox.postgres.connection import CallConnection
from engine.sandbox.postgres.values import Values, as_text

_PLACEHOLDER = re.compile(rf"{NOT_CODE}|(?P<mark>\?)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Structure:
    """What a template and all its copies have in common."""

    tables: Mapping[str, Table]
    values: Values
    id_prefixes: Mapping[str, str]
    now: datetime


class PostgresDatabase:
    def __init__(self, connection: CallConnection, structure: Structure) -> None:
        self._connection, self._structure = connection, structure
        self._cursor = structure.values.cursor(connection)
        self.now = structure.now

    def get(self, table: str, key: Any, /) -> Row:
        if rows := self.find(table, **self._key(table, key)):
            return rows[0]
        raise ToolError(f"No row of {table} has the key {key!r}.")

    def find(self, table: str, /, **where: Any) -> list[Row]:
        statement = _Statement(self._table(table))
        order = f" order by {', '.join(map(quoted, statement.table.key))}" if statement.table.key else ""
        return self._run(f"select * from {statement.table.sql} {statement.where(where)}{order}", statement.parameters)

    def insert(self, table: str, /, **values: Any) -> Row:
        statement = _Statement(self._table(table))
        if table in self._structure.id_prefixes and (column := statement.table.key[0]) not in values:
            values[column] = self._new_id(table, column)
        names, marks = ", ".join(map(quoted, values)), ", ".join(map(statement.bind, values, values.values()))
        source = f"({names}) overriding system value values ({marks})" if values else "default values"
        if rows := self._run(f"insert into {statement.table.sql} {source} returning *", statement.parameters):
            return rows[0]
        raise ToolError(f"The database did not add this row to {table}: a trigger dropped it.")

    def update(self, table: str, key: Any, /, **values: Any) -> Row:
        if not values:
            return self.get(table, key)
        statement = _Statement(self._table(table))
        changes = ", ".join(f"{quoted(name)} = {statement.bind(name, value)}" for name, value in values.items())
        sql = f"update {statement.table.sql} set {changes} {statement.where(self._key(table, key))} returning *"
        rows = self._run(sql, statement.parameters)
        return rows[0] if rows else self.get(table, key)

    def delete(self, table: str, key: Any, /) -> Row:
        row, statement = self.get(table, key), _Statement(self._table(table))
        self._run(f"delete from {statement.table.sql} {statement.where(self._key(table, key))}", statement.parameters)
        return row

    def query(self, sql: str, /, *parameters: Any) -> list[Row]:
        if parameters:  # without any, a question mark is one of jsonb's operators
            numbers = count(1)
            sql = _PLACEHOLDER.sub(lambda found: f"${next(numbers)}" if found["mark"] else found[0], sql)
        return self._run(frozen(sql), [Jsonb(value) if isinstance(value, dict) else value for value in parameters])

    def connection(self) -> psycopg.Connection[Any]:
        return self._connection

    def _run(self, sql: str, parameters: Sequence[Any]) -> list[Row]:
        with self._connection.transaction():  # so that a statement which fails undoes nothing else
            self._cursor.execute(sql, parameters)
        if not str(self._cursor.statusmessage).startswith("SELECT"):
            self._connection.commit()  # or an app's rollback would undo it
        return self._cursor.fetchall() if self._cursor.description else []

    def _new_id(self, table: str, column: str) -> str:
        ids = (f"{self._structure.id_prefixes[table]}-{number}" for number in count(FIRST_ID))
        return next(new for new in ids if not self.find(table, **{column: new}))

    def _table(self, name: str) -> Table:
        if name not in self._structure.tables:
            raise LookupError(f'There is no table "{name}". {suggest(name, self._structure.tables)}')
        return self._structure.tables[name]

    def _key(self, table: str, key: Any) -> Row:
        columns = self._table(table).key
        if not columns:
            raise LookupError(f"{table} has no primary key. Use `find` or `query`.")
        return dict(zip(columns, key if isinstance(key, tuple) else (key,), strict=True))


class _Statement:
    """The parameters of one statement, gathered as its text is written."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.parameters: list[str | None] = []

    def bind(self, column: str, value: Any) -> str:
        if column not in self.table.columns:
            raise LookupError(f'{self.table.name} has no column "{column}". {suggest(column, self.table.columns)}')
        self.parameters.append(as_text(value, self.table.columns[column]))
        return f"${len(self.parameters)}"

    def where(self, values: Row) -> str:
        tests = [
            f"{quoted(name)} is null" if value is None else f"{quoted(name)} = {self.bind(name, value)}"
            for name, value in values.items()
        ]
        return f"where {' and '.join(tests)}" if tests else ""
