"""The one comparison of effects with an expectation. Its findings are both the verdict and the explanation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from operator import eq
from typing import Any

from engine.grading.effects import Histories, as_replacement, histories, net, responsible_call
from engine.grading.expectation import Change, Delete, Expectation, Insert, Match, Update
from engine.grading.values import Ids, demand, holds, identity, same, show, stated
from engine.records.transcript import Effect, Row
from engine.records.trial import Finding, FindingKind

MAX_ROW_COMPARISONS = 100_000
"""How long other pairings of alike labelled rows are tried, once the likeliest has failed."""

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
        self.call_effects = effects
        self.effects = net(effects)
        if any(isinstance(change, Delete) for change in self.changes):
            self.effects = [part for effect in self.effects for part in self._split_replacement(effect)]
        self.candidates = [
            [place for place, effect in enumerate(self.effects) if concerns(change, effect)] for change in self.changes
        ]

    @cached_property
    def histories(self) -> Histories:
        return histories(self.call_effects)

    def _split_replacement(self, effect: Effect) -> list[Effect]:
        """An update, or the removal of one row and the making of another, where that is what the task asks."""
        if effect.op != "update" or any(concerns(change, effect) for change in self.changes):
            return [effect]
        removed, added = as_replacement(effect)
        asked = any(concerns(c, removed) and (not c.optional or any(self._extra(effect))) for c in self.changes)
        return [removed, added] if asked and any(concerns(change, added) for change in self.changes) else [effect]

    def findings(self) -> list[Finding]:
        labelled = [n for n, change in enumerate(self.changes) if isinstance(change, Insert) and change.label]
        pairings = self._label_pairings(labelled, {}, {})
        best = self._findings_under(*next(pairings))
        if best and labelled:
            least = len(self._findings_under({}, {}))  # with every reference taken to hold, so no pairing does better
            for pairs, ids in islice(pairings, MAX_ROW_COMPARISONS // (1 + sum(map(len, self.candidates)))):
                best = min(best, self._findings_under(pairs, ids), key=len)
                if len(best) <= least:
                    break
        return best

    def _findings_under(self, labelled: Pairs, ids: Ids) -> list[Finding]:
        return list(self._explain(self._pair_rest(labelled, ids), ids))

    def _label_pairings(self, labelled: list[int], pairs: Pairs, ids: dict[str, Any]) -> Iterator[tuple[Pairs, Ids]]:
        """Each way to tell which new row bears which label. There are several only where rows are alike."""
        if not labelled:
            yield pairs, ids
            return
        n, change = labelled[0], self.changes[labelled[0]]
        assert isinstance(change, Insert)
        wrong = {place: len(self._wrong_columns(n, place, ids)) for place in self.candidates[n] if place not in pairs}
        fewest = min(wrong.values(), default=None)
        nearest = [place for place, count in wrong.items() if count == fewest]
        for place in self._likeliest_first(change.label, nearest, ids) if len(nearest) > 1 else nearest:
            yield from self._label_pairings(labelled[1:], pairs | {place: n}, ids | {change.label: self._id(place)})
        if change.optional:
            yield from self._label_pairings(labelled[1:], pairs, ids | {change.label: None})
        elif fewest != 0:
            yield from self._label_pairings(labelled[1:], pairs, ids)

    def _id(self, place: int) -> Any:
        return next(iter(self.effects[place].key.values()), None)

    def _likeliest_first(self, label: str, places: list[int], ids: Ids) -> list[int]:
        """Alike rows, by how well the rows that point at each fit the changes that point at the label."""
        pointers = [
            (n, column)
            for n, change in enumerate(self.changes)
            if not isinstance(change, Delete)
            for column, value in change.values.items()
            if isinstance(value, Match) and value.ref == label
        ]
        met: dict[Any, set[int]] = defaultdict(set)
        rows: dict[Any, set[int]] = defaultdict(set)
        for n, column in pointers:
            for place in self.candidates[n]:
                if not self._wrong_columns(n, place, ids):
                    target = identity(self.effects[place].row.get(column))
                    met[target].add(n)
                    rows[target].add(place)

        def rank(place: int) -> tuple[int, int]:
            target = identity(self._id(place))
            return -len(met[target]), abs(len(rows[target]) - len(pointers))

        return sorted(places, key=rank)

    def _pair_rest(self, labelled: Pairs, ids: Ids) -> Pairs:
        """Pair as many of the rest exactly as can be, then each change left over with the row most like it."""
        pairs = dict(labelled)
        rest = sorted(set(range(len(self.changes))) - set(pairs.values()), key=lambda n: (self.changes[n].optional, n))

        def pair_exactly(n: int, tried: set[int]) -> bool:
            """Bipartite matching: an effect that is taken is freed if its change can have another."""
            tried.add(n)
            for place in sorted(self.candidates[n], key=pairs.__contains__):
                if place in labelled or pairs.get(place) in tried or self._wrong_columns(n, place, ids):
                    continue
                if place not in pairs or pair_exactly(pairs[place], tried):
                    pairs[place] = n
                    return True
            return False

        lacking = {}
        for n in rest:
            free = (p for p in self.candidates[n] if p not in pairs and not self._wrong_columns(n, p, ids))
            taken = dict.fromkeys(islice(free, self.changes[n].count), n)
            pairs |= taken
            short = self.changes[n].count - len(taken)
            while short and pair_exactly(n, set()):
                short -= 1
            if short:
                lacking[n] = short
        near = [(self._wrong_columns(n, p, ids), n, p) for n in lacking for p in self.candidates[n] if p not in pairs]
        for wrong, n, place in sorted(near, key=lambda entry: (len(entry[0]), entry[1:])):
            if lacking[n] and place not in pairs and _resembles(self.changes[n], self.effects[place], wrong):
                pairs[place] = n
                lacking[n] -= 1
        return pairs

    def _wrong_columns(self, n: int, place: int, ids: Ids) -> list[str]:
        """The columns in which an effect departs from a change."""
        change, effect = self.changes[n], self.effects[place]
        if isinstance(change, Delete):
            return []
        row, values, table = effect.row, change.values, self.schema[change.table]
        wrong = [name for name, want in values.items() if not holds(row.get(name, effect.key.get(name)), want, ids)]
        if isinstance(change, Update):
            return wrong + [name for name in self._changed_columns(effect) if name not in values]
        for name in row:
            if name in values or name in table.generated or self.unchanged(row[name], table.defaults.get(name)):
                continue
            if not ignored(self.ignore, change.table, name):
                wrong.append(name)
        return wrong

    def _changed_columns(self, update: Effect) -> list[str]:
        """The graded columns that an update changed."""
        table = self.schema.get(update.table)
        return [
            name
            for name, was in update.was.items()
            if not (table and name in table.derived)
            and not ignored(self.ignore, update.table, name)
            and not self.unchanged(update.row.get(name), was)
        ]

    def _explain(self, pairs: Pairs, ids: Ids) -> Iterator[Finding]:
        places = defaultdict(list)
        for place, n in pairs.items():
            places[n].append(place)
        for n, change in enumerate(self.changes):
            if len(places[n]) < change.count and not change.optional:
                yield from _missing(change, ids) if change.count == 1 else [_too_few(change, len(places[n]))]
            for place in places[n]:
                for column in self._wrong_columns(n, place, ids):
                    assert not isinstance(change, Delete)
                    yield self._field_finding(change, self.effects[place], column, ids)
        for place, effect in enumerate(self.effects):
            if place not in pairs and effect.table not in self.ignore:
                yield from self._extra(effect)

    def _field_finding(self, change: Insert | Update, effect: Effect, column: str, ids: Ids) -> Finding:
        if isinstance(change, Update) and column not in change.values:
            return self._change_finding(effect, column)
        actual = effect.row.get(column, effect.key.get(column))
        expected = change.values.get(column, self.schema[change.table].defaults.get(column))
        untouched = isinstance(change, Update) and column not in effect.was
        kind: FindingKind = "missing" if untouched else "wrong"
        verb = "is still" if untouched else "is"
        text = f"{verb} {show(actual)}, must {demand(expected, ids)}"
        call = 0 if untouched else responsible_call(self.histories, effect, column)
        return Finding(kind, text, effect.table, effect.key, column, actual, stated(expected), call)

    def _change_finding(self, effect: Effect, column: str) -> Finding:
        actual, was = effect.row.get(column), effect.was[column]
        text = f"became {show(actual)}, must stay {show(was)}"
        return Finding(
            "extra",
            text,
            effect.table,
            effect.key,
            column,
            actual,
            was,
            responsible_call(self.histories, effect, column),
        )

    def _extra(self, effect: Effect) -> Iterator[Finding]:
        if effect.op == "update":
            yield from (self._change_finding(effect, column) for column in self._changed_columns(effect))
        else:
            text = f"was added: {show(effect.row)}" if effect.op == "insert" else "was deleted"
            yield Finding(
                "extra",
                text,
                effect.table,
                effect.key,
                actual=effect.row,
                call=responsible_call(self.histories, effect, ""),
            )


def concerns(change: Change, effect: Effect) -> bool:
    if change.table != effect.table or _OPS[type(change)] != effect.op:
        return False
    if isinstance(change, Insert):
        return True
    if change.count > 1 and isinstance(change, Update) and not _sets_anew(change.values, effect.was):
        return False  # a row that already held the values can't stand in for one that did not
    former = effect.key | effect.row | effect.was
    return all(holds(former.get(column), value, {}) for column, value in change.where.items())


def _sets_anew(values: Row, was: Row) -> bool:
    """Whether a field changed that did not hold its value yet. One that may hold anything counts only if all may."""
    tested = {column: value for column, value in values.items() if not (isinstance(value, Match) and value.any)}
    if not tested:
        return not values.keys().isdisjoint(was)
    return any(
        column in was and ((isinstance(value, Match) and value.ref is not None) or not holds(was[column], value, {}))
        for column, value in tested.items()
    )


def _resembles(change: Change, effect: Effect, wrong: list[str]) -> bool:
    if isinstance(change, Insert):
        # A new row that shares none of several stated values is another row, not a wrong one.
        return len(change.values) < 2 or not change.values.keys() <= set(wrong)
    # An optional update was not attempted unless one of its own columns changed.
    return isinstance(change, Delete) or not change.optional or not change.values.keys().isdisjoint(effect.was)


def _too_few(change: Change, made: int) -> Finding:
    if isinstance(change, Insert):
        rows = f"new rows {show(_stated(change.values), 240)}"
    else:
        where = f" where {show(_stated(change.where))}" if change.where else ""
        rows = f"rows {_OPS[type(change)]}d{where}"
    text = f"has {made:,} {rows}, must have {change.count:,}"
    return Finding("missing", text, change.table, actual=made, expected=change.count)


def _stated(values: Row) -> Row:
    return {column: stated(value) for column, value in values.items()}


def _missing(change: Change, ids: Ids) -> Iterator[Finding]:
    if isinstance(change, Insert):
        values = _stated(change.values)
        yield Finding("missing", f"has no new row {show(values, 240)}", change.table, expected=values)
        return
    key = _stated(change.where)
    if isinstance(change, Delete) or not change.values:
        yield Finding("missing", f"was not {_OPS[type(change)]}d", change.table, key)
        return
    for column, value in change.values.items():
        text = f"was not changed, must {demand(value, ids)}"
        yield Finding("missing", text, change.table, key, column, expected=stated(value))
