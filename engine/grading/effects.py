"""From what each call did to what the trial did."""

from collections import defaultdict, deque
from collections.abc import Sequence

from engine.records.transcript import Effect, Row

Histories = dict[tuple[str, str] | int, list[Effect]]
"""The effects on each row, in order. One on a row with no key stands alone."""


def before(effect: Effect) -> Row | None:
    return None if effect.op == "insert" else effect.row | effect.was


def after(effect: Effect) -> Row | None:
    return None if effect.op == "delete" else effect.row


def between(table: str, key: Row, old: Row | None, new: Row | None, call: int = 0) -> Effect | None:
    """The effect that turns one state of a row into another, if they differ."""
    if old is None:
        return None if new is None else Effect(table, "insert", key, new, call=call)
    if new is None:
        return Effect(table, "delete", key, old, call=call)
    if old == new:
        return None
    was = {column: old.get(column) for column in old | new if old.get(column) != new.get(column)}
    return Effect(table, "update", key, new, was, call) if was else None


def net(effects: Sequence[Effect]) -> list[Effect]:
    """One effect for each row that ends unlike it began, whatever the route. Its call is the last to touch it."""
    folded = []
    for row_effects in histories(effects).values():
        first, last = row_effects[0], row_effects[-1]
        whole = first if first is last else between(last.table, last.key, before(first), after(last), last.call)
        if whole:
            folded.append(whole)
    return _cancel_opposites(folded) if any(effect.op == "delete" for effect in folded) else folded


def _cancel_opposites(effects: list[Effect]) -> list[Effect]:
    """A row with no key that is removed and put back has not changed."""
    unmatched: dict[tuple[str, str, str], deque[int]] = defaultdict(deque)
    cancelled: set[int] = set()
    for place, effect in enumerate(effects):
        if effect.op != "update":
            content = repr(sorted(effect.row.items()))
            if opposites := unmatched.get((effect.table, content, "delete" if effect.op == "insert" else "insert")):
                cancelled |= {place, opposites.popleft()}
            else:
                unmatched[effect.table, content, effect.op].append(place)
    return [effect for place, effect in enumerate(effects) if place not in cancelled]


def histories(effects: Sequence[Effect]) -> Histories:
    by_row: Histories = {}
    for place, effect in enumerate(effects):
        by_row.setdefault((effect.table, repr(effect.key)) if effect.key else place, []).append(effect)
    return by_row


def history(by_row: Histories, row: Effect) -> Sequence[Effect]:
    return by_row.get((row.table, repr(row.key)), ())


def responsible_call(by_row: Histories, row: Effect, column: str) -> int:
    """The call that last set a field of a row."""
    for effect in reversed(history(by_row, row)):
        if effect.op != "update" or column in effect.was:
            return effect.call
    return row.call


def as_replacement(update: Effect) -> list[Effect]:
    """SQLite gives the id of a deleted row to the next new one, so the two can look like an update."""
    removed = Effect(update.table, "delete", update.key, update.row | update.was, call=update.call)
    return [removed, Effect(update.table, "insert", update.key, update.row, call=update.call)]
