"""Expected effects, drafted from what a reference solution does. They are for an author to review."""

from collections.abc import Iterator, Sequence

from engine.grading.effects import as_replacement, histories, history, net
from engine.grading.expectation import Change, Delete, Expectation, Insert, Match, Schema, Update
from engine.grading.state import ignored
from engine.records.transcript import Effect, Row


def draft(expectation: Expectation, journal: Sequence[Effect]) -> list[Change]:
    schema = expectation.schema
    effects = [effect for effect in _net(schema, journal) if effect.table not in expectation.ignore]
    new_rows = [
        e for e in effects if e.op == "insert" and len(e.key) == 1 and e.key.keys() <= schema[e.table].generated
    ]
    labels = {(e.table, *e.key.values()): f"{e.table}_{n}" for n, e in enumerate(new_rows, 1) if _is_scalar(e.key)}
    used = set()

    def stated(effect: Effect, columns: Sequence[str]) -> Row:
        table, values = schema[effect.table], {}
        for column in columns:
            unchecked = table.derived if effect.op == "update" else table.generated
            if column in unchecked or ignored(expectation.ignore, effect.table, column):
                continue
            value = values[column] = effect.row.get(column)
            # A text id is recognised even where no foreign key declares it.
            for (parent, key), label in labels.items():
                if key == value and (isinstance(key, str) or table.references.get(column) == parent):
                    values[column] = Match(ref=label)
                    used.add(label)
        return values

    changes: list[Change] = []
    for effect in effects:
        defaults, where = schema[effect.table].defaults, effect.key or effect.row
        if effect.op == "insert":
            values = stated(effect, [column for column, value in effect.row.items() if value != defaults.get(column)])
            label = labels.get((effect.table, *effect.key.values()), "") if _is_scalar(effect.key) else ""
            changes.append(Insert(effect.table, values, label))
        elif effect.op == "delete":
            changes.append(Delete(effect.table, where))
        elif values := stated(effect, list(effect.was)):
            changes.append(Update(effect.table, where, values))
    return [Insert(c.table, c.values) if isinstance(c, Insert) and c.label not in used else c for c in changes]


def _net(schema: Schema, journal: Sequence[Effect]) -> Iterator[Effect]:
    spans = histories(journal)
    for effect in net(journal):
        table = schema[effect.table]
        removed = effect.op == "update" and any(step.op == "delete" for step in history(spans, effect))
        yield from as_replacement(effect) if removed and table.generated.issuperset(table.key) else [effect]


def _is_scalar(key: Row) -> bool:
    return all(isinstance(value, str | int) for value in key.values())
