"""Adding the rows of a task, or of seed files."""

from collections.abc import Mapping, Sequence

import psycopg

from engine.errors import InputError, ToolError
from engine.records.transcript import Row
from engine.sandbox.postgres.address import reason
from engine.sandbox.postgres.catalog import Table, sequence_past_rows
from engine.sandbox.postgres.connection import CallConnection
from engine.sandbox.postgres.database import PostgresDatabase, Structure


def add_rows(connection: CallConnection, structure: Structure, rows: Mapping[str, Sequence[Row]], where: str) -> None:
    """In any order of tables. A row whose key is taken changes the row that has it. `where` has a {} for a table."""
    db = PostgresDatabase(connection, structure)
    try:
        with connection.call():
            connection.execute("set constraints all deferred")
            for table in _parents_first([structure.tables[name] for name in rows]):
                for number, row in enumerate(rows[table.name]):
                    _add(db, table, row, f"{where.format(table.name)}[{number}]")
                for column in table.columns.values():
                    if column.sequence and column.category == "N":
                        connection.execute(sequence_past_rows(table, column))
    except ToolError as error:  # from a deferred constraint
        raise InputError(f"{where.format('*')} can't be added. {error}.") from None


def _add(db: PostgresDatabase, table: Table, row: Row, where: str) -> None:
    key = {column: row[column] for column in table.key if column in row}
    try:
        if key and len(key) == len(table.key) and db.find(table.name, **key):
            db.update(table.name, tuple(key.values()), **{name: row[name] for name in row if name not in key})
        else:
            db.insert(table.name, **row)
    except psycopg.OperationalError:
        raise
    except psycopg.Error as error:
        raise InputError(f"{where} can't be added: {reason(error)}.") from None
    except (ToolError, ValueError) as error:
        raise InputError(f"{where} can't be added: {str(error).rstrip('.')}.") from None


def _parents_first(tables: list[Table]) -> list[Table]:
    """Tables that refer to each other stay in the order given."""
    left, ordered = {table.name: table for table in tables}, []
    while left:
        ready = (
            name for name in left if all(parent == name or parent not in left for _, parent, _ in left[name].links)
        )
        ordered.append(left.pop(next(ready, next(iter(left)))))
    return ordered
