"""Asking a clone whether its state breaks a rule."""

from collections.abc import Iterator, Sequence

import apsw

from engine.errors import InputError
from engine.grading.expectation import Invariant
from engine.grading.values import show
from engine.records.trial import Finding
from engine.records.values import storable
from engine.sandbox.pages import STATEMENT_SECONDS, Clone


def violations(clone: Clone, invariants: Sequence[Invariant]) -> list[Finding]:
    findings: list[Finding] = []
    for invariant in invariants:
        try:
            findings += _violations_of(clone, invariant)
        except apsw.SQLError as error:  # it ran when the task was loaded, so a value written since is at fault
            findings.append(Finding("invariant", f"{invariant.name}: can't be checked: {error}", check=invariant.name))
    return findings


def _violations_of(clone: Clone, invariant: Invariant) -> Iterator[Finding]:
    cursor = clone.execute(_first_row(invariant))
    for values in cursor:
        row = storable({name: value for (name, _), value in zip(cursor.get_description(), values, strict=True)})
        yield Finding("invariant", f"{invariant.name}: broken by {show(row)}", actual=row, check=invariant.name)


def check(clone: Clone, invariant: Invariant, where: str) -> None:
    """Refuse anything but one bounded query that only reads."""
    where = f'{where}: the invariant "{invariant.name}"'
    sql = _first_row(invariant)
    if any(apsw.complete(sql[: place + 1]) for place, character in enumerate(sql) if character == ";"):
        raise InputError(f"{where} must be a single SELECT.")
    try:
        list(_violations_of(clone, invariant))
    except apsw.InterruptError:
        raise InputError(f"{where} ran for over {STATEMENT_SECONDS:g} seconds. Narrow the query.") from None
    except apsw.Error as error:
        raise InputError(f"{where} must be a SELECT of the rows that break it, but SQLite says: {error}") from None


def _first_row(invariant: Invariant) -> str:
    # Nothing that writes can stand as a subquery.
    return f"select * from ({invariant.never.strip().removesuffix(';')}\n) limit 1"
