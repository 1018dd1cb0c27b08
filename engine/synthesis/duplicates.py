"""Near-duplicates: tasks that, ids aside, expect the same outcome and share most of their words and data.

With ids blanked out, they expect the same values and statements, and share at least 80% of their words and row values
(Jaccard). An id is a key, a foreign key, or a word that starts with a letter and has a digit. Two draws of one case
differ if an expected amount or date does, or if enough of their names and data do. A paraphrase is not detected.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from engine.grading.expectation import Delete, Insert, Schema
from engine.records.transcript import Row
from engine.records.values import digest, storable
from engine.suites.protocol import Case

OVERLAP = 0.8
_WORD = re.compile(r"\w+(?:[-.@]\w+)*")
_ID = re.compile(r"[^\W\d]\S*\d\S*")  # starts with a letter and has a digit, like O-17


class DuplicateFinder:
    def __init__(self, cases: Iterable[Case]) -> None:
        self._known: dict[str, list[tuple[str, frozenset[str]]]] = defaultdict(list)
        for case in cases:
            self._known[_outcome(case)].append((case.id, _content(case)))

    def admit(self, case: Case) -> str | None:
        """The id of a known task that this one nearly duplicates. If there is none, it becomes known."""
        peers, content = self._known[_outcome(case)], _content(case)
        for name, other in peers:
            if len(content & other) >= OVERLAP * len(content | other):
                return name
        peers.append((case.id, content))
        return None


def _outcome(case: Case) -> str:
    """Compared exactly, so that tasks on the two sides of a threshold differ, however alike they read."""
    changes = [
        (type(change).__name__, change.table, sorted(_cells(change.table, values, case.backend.schema)))
        for change in case.task.expect
        if not change.optional
        for values in [{} if isinstance(change, Delete) else change.values]
    ]
    return digest(case.backend.name, sorted(changes), sorted(_blanked(said) for said in case.task.must_say))


def _content(case: Case) -> frozenset[str]:
    """The user's words, and each value in the task's rows."""
    task, schema = case.task, case.backend.schema
    rows = [(table, row) for table, entries in task.rows.items() for row in entries]
    named = [(change.table, change.values if isinstance(change, Insert) else change.where) for change in task.expect]
    ids = {str(v).casefold() for t, row in rows + named for c, v in row.items() if _is_id(t, c, schema)}
    words = set(_blanked(" ".join([task.request, *task.script])).split()) - ids
    return frozenset(words.union(*(_cells(table, row, schema) for table, row in rows)))


def _cells(table: str, row: Row, schema: Schema) -> Iterator[str]:
    return (f"{table}.{c}={_blanked(value)}" for c, value in row.items() if not _is_id(table, c, schema))


def _is_id(table: str, column: str, schema: Schema) -> bool:
    return column in schema[table].key or column in schema[table].references


def _blanked(value: Any) -> str:
    return " ".join("#" if _ID.fullmatch(word) else word for word in _WORD.findall(str(storable(value)).casefold()))
