"""From what each call did to what the trial did."""

from collections.abc import Sequence
from typing import Any

from engine.records.transcript import Effect, Row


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
    spans: dict[Any, list[Effect]] = {}
    for place, effect in enumerate(effects):
        spans.setdefault((effect.table, repr(effect.key)) if effect.key else place, []).append(effect)
    folded = []
    for span in spans.values():
        first, last = span[0], span[-1]
        whole = first if first is last else between(last.table, last.key, before(first), after(last), last.call)
        if whole:
            folded.append(whole)
    # A row with no key that is removed and put back has not changed.
    for removed in [effect for effect in folded if effect.op == "delete"]:
        for added in folded:
            if added.op == "insert" and added.table == removed.table and added.row == removed.row:
                folded.remove(added)
                folded.remove(removed)
                break
    return folded


def blame(effects: Sequence[Effect], row: Effect, column: str) -> int:
    """The call that last set a field of a row."""
    for effect in reversed(effects) if row.key else ():
        if (effect.table, effect.key) == (row.table, row.key) and (effect.op != "update" or column in effect.was):
            return effect.call
    return row.call
