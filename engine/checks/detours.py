"""Writes that the task does not expect, and that were undone, so that the final state does not show them.

Correcting a value that the task expects to change is no detour, and nor is a write to what is ignored. Adding a wrong
row and deleting it is one, even if the right row follows.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from engine.checks.protocol import Check, Evidence
from engine.grading.expectation import Delete, Expectation, Insert, Update
from engine.grading.state import ignored
from engine.grading.summary import summarised
from engine.grading.values import holds, same, show
from engine.records.many_effects import computed
from engine.records.transcript import Effect, Row
from engine.records.trial import Finding


@dataclass
class DetourCheck(Check):
    expectation: Expectation
    fails: bool  # or else detours are only noted

    async def findings(self, evidence: Evidence) -> list[Finding]:
        effects = evidence.effects
        if not effects or effects[0].call == effects[-1].call:
            return []  # it takes a second call to undo a write
        found = await computed(effects, lambda: self._find(effects))
        if self.fails:
            return found
        if found:
            evidence.flags.add("detour")
            evidence.notes += found
        return []

    def pin(self) -> Any:
        return "detours fail" if self.fails else None

    def _find(self, effects: Sequence[Effect]) -> list[Finding]:
        histories = defaultdict(list)
        for effect in effects:
            if effect.table not in self.expectation.ignore:
                histories[effect.table, repr(effect.key or sorted(effect.row.items()))].append(effect)
        return summarised(
            [each for history in histories.values() if len(history) > 1 for each in self._detours(history)]
        )

    def _detours(self, history: Sequence[Effect]) -> Iterator[Finding]:
        """A history holds the effects on one key, which a row that is deleted may pass on to a new one."""
        first = history[0]
        if first.op == "insert":
            yield from self._of_new_rows(history)
            return
        original = first.key | first.row | first.was
        changes = [
            change
            for change in self.expectation.changes
            if not isinstance(change, Insert) and change.table == first.table and _has(original, change.where)
        ]
        expected = {column for change in changes if isinstance(change, Update) for column in change.values}
        deletes = [n for n, effect in enumerate(history) if effect.op == "delete"]
        if deletes and any(isinstance(change, Delete) for change in changes):
            yield from self._of_fields(history[: deletes[0] + 1], original, expected)
            yield from self._of_new_rows(history[deletes[0] + 1 :])
            return
        last = history[-1]
        if deletes and last.op != "delete" and not expected and history[deletes[0]].call != last.call:
            yield _detour(history[deletes[0]], f"was deleted, and its place filled by call {last.call}")
        elif last.op != "delete":  # a row that stays deleted is the state check's to find
            yield from self._of_fields(history, original, expected)

    def _of_fields(self, history: Sequence[Effect], original: Row, expected: set[str]) -> Iterator[Finding]:
        """A field that the task expects to change may be corrected as often as the agent likes."""
        last = history[-1]
        table = self.expectation.schema.get(last.table)
        for column in dict.fromkeys(column for effect in history for column in (*effect.row, *effect.was)):
            derived = table is not None and column in table.derived
            if derived or column in expected or ignored(self.expectation.ignore, last.table, column):
                continue
            astray = [n for n, effect in enumerate(history) if not same(effect.row.get(column), original.get(column))]
            if astray and (last.op == "delete" or astray[-1] < len(history) - 1):
                made, undone = history[astray[0]], history[min(astray[-1] + 1, len(history) - 1)]
                yield _detour(
                    made, f"was set to {show(made.row.get(column))}, and undone by call {undone.call}", column
                )

    def _of_new_rows(self, history: Sequence[Effect]) -> Iterator[Finding]:
        """A new row that stays may be corrected. One that is removed must only ever have been an expected one."""
        unexpected = None
        for effect in history:
            if effect.op == "delete":
                if unexpected:
                    yield _detour(unexpected, f"was added as {show(unexpected.row)}, and removed by call {effect.call}")
                unexpected = None
            elif not (unexpected or self._is_expected_row(effect)):
                unexpected = effect

    def _is_expected_row(self, effect: Effect) -> bool:
        return any(
            isinstance(change, Insert) and change.table == effect.table and _has(effect.key | effect.row, change.values)
            for change in self.expectation.changes
        )


def _has(row: Row, values: Row) -> bool:
    return all(holds(row.get(column), value, {}) for column, value in values.items())


def _detour(made: Effect, text: str, column: str = "") -> Finding:
    return Finding("conduct", text, made.table, made.key, column, call=made.call, check="detours")
