"""The rows changed as the task expects, and no others did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from engine.checks.lint import bad_matches, repeated, unknown_columns, unknown_ignores
from engine.checks.protocol import Check, Evidence
from engine.grading.expectation import Change, Delete, Expectation, Insert, Schema, Update
from engine.grading.state import compare
from engine.grading.summary import summarised
from engine.records.many_effects import computed
from engine.records.trial import Finding
from engine.sandbox.protocol import Backend

MAX_CHANGES = 500


@dataclass
class StateCheck(Check):
    expectation: Expectation

    async def findings(self, evidence: Evidence) -> list[Finding]:
        return await computed(evidence.effects, lambda: summarised(compare(self.expectation, evidence.effects)))

    def pin(self) -> Any:
        return [(type(change).__name__, change) for change in self.expectation.changes], sorted(self.expectation.ignore)

    def lint(self, backend: Backend) -> Iterator[str]:
        changes = self.expectation.changes
        if len(changes) > MAX_CHANGES:
            yield f"expect has {len(changes)} changes, and the limit is {MAX_CHANGES}. Use count, or split the task."
            return
        labels = [change.label for change in changes if isinstance(change, Insert) and change.label]
        for n, change in enumerate(changes):
            yield from _change(f"expect[{n}]", change, backend.schema, labels)
        yield from unknown_ignores(self.expectation.ignore - backend.ignore, backend.schema)
        yield from repeated("expect (labels)", labels)
        yield from repeated("expect (rows)", [f"{c.table} {c.where}" for c in changes if not isinstance(c, Insert)])


def _change(place: str, change: Change, schema: Schema, labels: Sequence[str]) -> Iterator[str]:
    where = {} if isinstance(change, Insert) else change.where
    values = {} if isinstance(change, Delete) else change.values
    yield from unknown_columns(place, change.table, (where.keys() - {"rowid"}) | values.keys(), schema)
    yield from bad_matches(f"{place}.where", where)
    yield from bad_matches(place, values, labels)
    if isinstance(change, Insert) and change.label and len(schema[change.table].key) > 1:
        yield f"{place} has a label, but the key of {change.table} has several columns. State their values instead."
    if change.count < 1:
        yield f"{place} has a count of {change.count}, and it must be 1 or more. What is not listed must not change."
    if isinstance(change, Insert) and change.label and change.count > 1:
        yield f"{place} has both a label and a count, but a label names one row. Remove one."
    if not isinstance(change, Insert) and not where and change.count == 1:
        yield f"{place} needs `where`, to say which row."
    if isinstance(change, Update) and not values:
        yield f"{place} needs `values`, to say what the row must hold."
