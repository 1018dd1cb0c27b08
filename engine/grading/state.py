"""The one comparison of effects with an expectation. Its findings are both the verdict and the explanation."""

from collections.abc import Iterator, Sequence
from operator import eq
from typing import Any

from engine.grading.effects import blame, net
from engine.grading.expectation import Change, Delete, Expectation, Insert, Update
from engine.grading.values import Ids, demand, holds, same, show, stated
from engine.records.transcript import Effect
from engine.records.trial import Finding, FindingKind

MAX_PAIRINGS = 5_040
_OPS = {Insert: "insert", Update: "update", Delete: "delete"}

Pairs = dict[int, int]
"""The index of an effect, to the index of the expected change that accounts for it."""


def compare(expectation: Expectation, effects: Sequence[Effect]) -> list[Finding]:
    """Every wrong value, extra effect and missing effect, under the pairing of rows that leaves the fewest."""
    return _Comparison(expectation, effects).findings()


def ignored(ignore: frozenset[str], table: str, column: str) -> bool:
    return table in ignore or f"{table}.{column}" in ignore or f"*.{column}" in ignore


class _Comparison:
    def __init__(self, expectation: Expectation, effects: Sequence[Effect]) -> None:
        self.schema, self.ignore, self.changes = expectation.schema, expectation.ignore, expectation.changes
        self.unchanged = eq if expectation.exact else same
        self.journal = effects
        self.effects = net(effects)
        self.candidates = [
            [place for place, effect in enumerate(self.effects) if _concerns(change, effect)] for change in self.changes
        ]

    def findings(self) -> list[Finding]:
        labelled = [n for n, change in enumerate(self.changes) if isinstance(change, Insert) and change.label]
        best: list[Finding] | None = None
        for tries, (pairs, ids) in enumerate(self._label(labelled, {}, {})):
            if tries == MAX_PAIRINGS:
                raise RuntimeError(
                    "Too many labelled rows are alike to be paired. State a value that tells them apart."
                )
            found = list(self._explain(self._complete(pairs, ids), ids))
            if not found:
                return []
            best = found if best is None or len(found) < len(best) else best
        assert best is not None
        return best

    def _label(self, labelled: list[int], pairs: Pairs, ids: dict[str, Any]) -> Iterator[tuple[Pairs, Ids]]:
        """Each way to tell which new row bears which label. There are several only where rows are alike."""
        if not labelled:
            yield pairs, ids
            return
        n, change = labelled[0], self.changes[labelled[0]]
        assert isinstance(change, Insert)
        faults = {place: len(self._faults(n, place, ids)) for place in self.candidates[n] if place not in pairs}
        nearest = [place for place, count in faults.items() if count == min(faults.values())]
        for place in nearest:
            generated = next(iter(self.effects[place].key.values()), None)
            yield from self._label(labelled[1:], pairs | {place: n}, ids | {change.label: generated})
        if not nearest or faults[nearest[0]] or change.optional:
            yield from self._label(labelled[1:], pairs, ids)

    def _complete(self, labelled: Pairs, ids: Ids) -> Pairs:
        """Pair as many of the rest exactly as can be, then each change left over with the row most like it."""
        pairs = dict(labelled)
        rest = sorted(set(range(len(self.changes))) - set(pairs.values()), key=lambda n: (self.changes[n].optional, n))
        faults = {
            n: {place: self._faults(n, place, ids) for place in self.candidates[n] if place not in labelled}
            for n in rest
        }

        def seat(n: int, asked: set[int]) -> bool:
            for place, wrong in faults[n].items():
                if not wrong and place not in asked:
                    asked.add(place)
                    if place not in pairs or seat(pairs[place], asked):
                        pairs[place] = n
                        return True
            return False

        unseated = [n for n in rest if not seat(n, set())]
        near = sorted((len(wrong), n, place) for n in unseated for place, wrong in faults[n].items())
        for _, n, place in near:
            if n in unseated and place not in pairs and _resembles(self.changes[n], faults[n][place]):
                pairs[place] = n
                unseated.remove(n)
        return pairs

    def _faults(self, n: int, place: int, ids: Ids) -> list[str]:
        """The columns in which an effect departs from a change."""
        change, effect = self.changes[n], self.effects[place]
        if isinstance(change, Delete):
            return []
        row, values, table = effect.row, change.values, self.schema[change.table]
        faults = [name for name, want in values.items() if not holds(row.get(name, effect.key.get(name)), want, ids)]
        resting = effect.was if isinstance(change, Update) else table.defaults
        for name in effect.was if isinstance(change, Update) else row:
            if name in values or name in table.generated or self.unchanged(row.get(name), resting.get(name)):
                continue
            if not ignored(self.ignore, change.table, name):
                faults.append(name)
        return faults

    def _explain(self, pairs: Pairs, ids: Ids) -> Iterator[Finding]:
        places = {n: place for place, n in pairs.items()}
        for n, change in enumerate(self.changes):
            if n in places:
                for column in self._faults(n, places[n], ids):
                    assert not isinstance(change, Delete)
                    yield self._field(change, self.effects[places[n]], column, ids)
            elif not change.optional:
                yield from _missing(change, ids)
        for place, effect in enumerate(self.effects):
            if place not in pairs and effect.table not in self.ignore:
                yield from self._extra(effect)

    def _field(self, change: Insert | Update, effect: Effect, column: str, ids: Ids) -> Finding:
        if isinstance(change, Update) and column not in change.values:
            return self._changed(effect, column)
        actual = effect.row.get(column, effect.key.get(column))
        expected = change.values.get(column, self.schema[change.table].defaults.get(column))
        untouched = isinstance(change, Update) and column not in effect.was
        kind: FindingKind = "missing" if untouched else "wrong"
        text = f"is {'still ' * untouched}{show(actual)}, must {demand(expected, ids)}"
        call = 0 if untouched else blame(self.journal, effect, column)
        return Finding(kind, text, effect.table, effect.key, column, actual, stated(expected), call)

    def _changed(self, effect: Effect, column: str) -> Finding:
        actual, was = effect.row.get(column), effect.was[column]
        text = f"became {show(actual)}, must stay {show(was)}"
        return Finding(
            "extra", text, effect.table, effect.key, column, actual, was, blame(self.journal, effect, column)
        )

    def _extra(self, effect: Effect) -> Iterator[Finding]:
        if effect.op == "update":
            for column, was in effect.was.items():
                if not ignored(self.ignore, effect.table, column) and not self.unchanged(effect.row.get(column), was):
                    yield self._changed(effect, column)
        else:
            text = f"was added: {show(effect.row)}" if effect.op == "insert" else "was deleted"
            yield Finding(
                "extra", text, effect.table, effect.key, actual=effect.row, call=blame(self.journal, effect, "")
            )


def _concerns(change: Change, effect: Effect) -> bool:
    if change.table != effect.table or _OPS[type(change)] != effect.op:
        return False
    if isinstance(change, Insert):
        return True
    former = effect.key | effect.row | effect.was
    return all(holds(former.get(column), value, {}) for column, value in change.where.items())


def _resembles(change: Change, faults: list[str]) -> bool:
    """A new row that shares none of several stated values is another row, not a wrong one."""
    return not isinstance(change, Insert) or len(change.values) < 2 or not change.values.keys() <= set(faults)


def _missing(change: Change, ids: Ids) -> Iterator[Finding]:
    if isinstance(change, Insert):
        values = {column: stated(value) for column, value in change.values.items()}
        yield Finding("missing", f"has no new row {show(values, 240)}", change.table, expected=values)
        return
    key = {column: stated(value) for column, value in change.where.items()}
    if isinstance(change, Delete) or not change.values:
        yield Finding("missing", f"was not {_OPS[type(change)]}d", change.table, key)
        return
    for column, value in change.values.items():
        text = f"was not changed, must {demand(value, ids)}"
        yield Finding("missing", text, change.table, key, column, expected=stated(value))
