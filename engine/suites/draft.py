"""Expected effects, drafted from what a reference solution does. They are for an author to review.

The reference is played twice, and a value that differs is left open. Three or more rows that change alike become one
change with a `count`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from engine.checks.state import MAX_CHANGES
from engine.errors import InputError
from engine.grading.effects import as_replacement, histories, history, net
from engine.grading.expectation import Change, Delete, Expectation, Insert, Match, Schema, Update
from engine.grading.state import ignored
from engine.records.transcript import Effect, Row
from engine.sandbox.protocol import DEFINITION
from engine.suites.chosen_keys import with_chosen_keys
from engine.suites.many_rows import grouped
from engine.suites.protocol import Case
from engine.suites.reference import play

Written = dict[tuple[str, str], set[str]]
"""The repr of each value that a play left in a column, by table and column."""


async def draft(case: Case) -> list[Change]:
    journal = (await play(case, case.task.reference, case.task.reply)).effects
    again = (await play(case, case.task.reference, case.task.reply)).effects
    expectation = with_chosen_keys(case, journal)
    changes = await grouped(case, _row_by_row(expectation, journal, _written_values(again)))
    if len(changes) > MAX_CHANGES:
        raise InputError(
            f"its rows differ too much to be drafted as fewer than {len(changes):,} changes, and the limit is "
            f"{MAX_CHANGES}. Write one with a count and {{ any = true }}, and check the values with an invariant."
        )
    return changes


def _written_values(journal: Sequence[Effect]) -> Written:
    written: Written = {}
    for effect in journal:
        for column, value in effect.row.items():
            written.setdefault((effect.table, column), set()).add(repr(value))
    return written


def _row_by_row(expectation: Expectation, journal: Sequence[Effect], again: Written) -> list[tuple[Change, Effect]]:
    """A value that a second play did not write `again`, such as a token or the real time, may be anything."""
    schema = expectation.schema
    writes = [effect for effect in journal if DEFINITION not in effect.row]
    effects = [effect for effect in _net(schema, writes) if effect.table not in expectation.ignore]
    new_rows = [
        e for e in effects if e.op == "insert" and len(e.key) == 1 and e.key.keys() <= schema[e.table].generated
    ]
    labels: dict[Any, dict[str, str]] = defaultdict(dict)  # by a new row's id, and then by its table
    for n, effect in enumerate(new_rows, 1):
        if (key := _single_id(effect)) is not None:
            labels[key][effect.table] = f"{effect.table}_{n}"
    used = set()

    def stated(effect: Effect, columns: Sequence[str]) -> Row:
        table, values = schema[effect.table], {}
        for column in columns:
            unchecked = table.derived if effect.op == "update" else table.generated
            if column in unchecked or ignored(expectation.ignore, effect.table, column):
                continue
            value = values[column] = effect.row.get(column)
            repeated = again.get((effect.table, column))
            if repeated and repr(value) not in repeated:
                values[column] = Match(any=True)
            for parent, label in labels.get(value, {}).items() if isinstance(value, str | int | float) else ():
                # A text id is recognised even where no foreign key declares it.
                if isinstance(value, str) or table.references.get(column) == parent:
                    values[column] = Match(ref=label)
                    used.add(label)
        return values

    changes: list[tuple[Change, Effect]] = []
    for effect in effects:
        defaults, where = schema[effect.table].defaults, effect.key or effect.row
        if effect.op == "insert":
            values = stated(effect, [column for column, value in effect.row.items() if value != defaults.get(column)])
            label = labels.get(_single_id(effect), {}).get(effect.table, "")
            changes.append((Insert(effect.table, values, label), effect))
        elif effect.op == "delete":
            changes.append((Delete(effect.table, where), effect))
        elif values := stated(effect, list(effect.was)):
            changes.append((Update(effect.table, where, values), effect))
    return [
        (Insert(change.table, change.values) if isinstance(change, Insert) and change.label not in used else change, e)
        for change, e in changes
    ]


def _net(schema: Schema, journal: Sequence[Effect]) -> Iterator[Effect]:
    spans = histories(journal)
    for effect in net(journal):
        table = schema[effect.table]
        removed = effect.op == "update" and any(step.op == "delete" for step in history(spans, effect))
        yield from as_replacement(effect) if removed and table.generated.issuperset(table.key) else [effect]


def _single_id(effect: Effect) -> str | int | None:
    values = list(effect.key.values())
    return values[0] if len(values) == 1 and isinstance(values[0], str | int) else None
