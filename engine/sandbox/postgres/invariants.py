"""Asking a database whether its state breaks a rule."""

import psycopg

from engine.errors import InputError
from engine.grading.expectation import Invariant
from engine.grading.values import show
from engine.records.transcript import Row
from engine.records.trial import Finding
from engine.records.values import storable
from engine.sandbox.pages import STATEMENT_SECONDS
from engine.sandbox.postgres.address import Connection, reason
from engine.sandbox.postgres.clock import frozen
from engine.sandbox.postgres.values import Values


def violation(connection: Connection, values: Values, invariant: Invariant) -> Finding | None:
    name = invariant.name
    try:
        row = _first_row(connection, values, invariant)
    except psycopg.OperationalError:
        raise
    except psycopg.Error as error:  # it ran when the task was loaded, so a write since is at fault
        return Finding("invariant", f"{name}: can't be checked: {reason(error)}", check=name)
    return None if row is None else Finding("invariant", f"{name}: broken by {show(row)}", actual=row, check=name)


def check(connection: Connection, values: Values, invariant: Invariant, where: str) -> None:
    """Refuse anything but one bounded query that only reads."""
    try:
        _first_row(connection, values, invariant)
    except psycopg.Error as error:
        raise InputError(
            f'{where}: the invariant "{invariant.name}" must be one SELECT of the rows that break it, but PostgreSQL '
            f"says: {reason(error)}."
        ) from None


def _first_row(connection: Connection, values: Values, invariant: Invariant) -> Row | None:
    sql = f"select * from ({frozen(invariant.never).strip().removesuffix(';')}\n) as broken limit 1"
    with connection.transaction(force_rollback=True):
        connection.execute(f"set transaction read only; set local statement_timeout = '{STATEMENT_SECONDS}s'")
        # Only a single statement can be prepared.
        row: Row | None = storable(values.cursor(connection).execute(sql, prepare=True).fetchone())
    return row
