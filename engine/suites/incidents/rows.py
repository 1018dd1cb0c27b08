"""Choosing the few rows that a task must add to its backend, to stand for the database of an incident.

Only a row that differs from the backend's is a candidate, and there are two reasons to take one:

- The conversation names it or writes it, or it refers to such a row. The faulty agent may never have read it, and
  that may be the fault.
- Without it, a call comes out otherwise than on the whole database. Such rows are found by halving the candidates.

Each row brings along the rows that it refers to.
"""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice

from engine.errors import InputError, some
from engine.records.transcript import Row, row_place
from engine.sandbox.image import decoded
from engine.sandbox.protocol import Backend
from engine.sandbox.sqlite import SqliteBackend
from engine.suites.history import Step
from engine.suites.incidents.replay import WORD, Made, Place, is_named_for, leaves, name_at, parsed, replay
from engine.suites.incidents.snapshot import Found, Snapshot

MAX_CHILDREN = 10
"""More new rows than this refer to a row such as a product, and are then about other people's business."""
MAX_ROWS_FOR_A_CALL = 30
_MAX_CANDIDATES = 2000
_GENERATIONS = 2  # a customer's orders, and their lines
_NUMBERED = re.compile(r"\b([^\W\d]+)(?:\s+(?:id|no|number))?[\s#:.]+([0-9]{1,18})\b(?![-.:/]\d)", re.IGNORECASE)
"""Such as "order #160"."""

Rows = dict[str, list[Row]]


class _TooManyRows(Exception):
    pass


class RowChooser:
    def __init__(self, backend: Backend, snapshot: Snapshot, steps: Sequence[Step]) -> None:
        self._backend, self._snapshot, self._steps = backend, snapshot, steps
        self._chosen: list[Found] = []
        self._crowds: list[Found] = []  # children that were too many to be taken without a need
        self.notes: list[str] = []

    async def choose(self) -> Rows:
        wanted = [Made(step) for step in self._steps if step.tool]
        if isinstance(self._backend, SqliteBackend):  # a server's results are known only from the log
            whole = replace(self._backend, pages=self._snapshot.pages)
            wanted = await replay(whole.template({}), whole.schema, wanted)
        related = self._related(wanted)
        self._chosen = self._addable([], related)
        if refused := [self._place(row) for row in related if row not in self._chosen]:
            self.notes.append(f"Left out {some(refused)}, which the backend's constraints or triggers refuse.")
        for count in range(1, len(wanted) + 1):
            await self._add_for_last(wanted[:count])
        return self._as_rows(self._chosen)

    def _related(self, calls: Sequence[Made]) -> list[Found]:
        snapshot = self._snapshot
        subjects = sorted({*self._named(), *self._written(calls)})
        related, generation = set(subjects), subjects
        for _ in range(_GENERATIONS):
            generation = [child for row in generation for child in self._children(row) if child not in related]
            related.update(generation)
        return [row for row in self._with_parents(related) if snapshot.change(row)]

    def _named(self) -> Iterator[Found]:
        # What an agent says later comes from its calls, whose rows are found by another way.
        said = "\n\n".join([self._steps[0].agent, *(step.user for step in self._steps)])
        codes = set(filter(_is_code, WORD.findall(said)))
        arguments = [(name_at(place), value) for step in self._steps for place, value in leaves(step.arguments)]
        texts = codes | {value for _, value in arguments if isinstance(value, str) and _is_code(value)}
        named = [*arguments, *((name, int(number)) for name, number in _NUMBERED.findall(said))]
        for table in self._snapshot.tables:
            keys = [value for name, value in named if isinstance(value, str | int) and is_named_for(name, table)]
            yield from self._snapshot.with_keys(table, [*texts, *keys])
            yield from self._snapshot.known_as(table, codes)

    def _written(self, calls: Sequence[Made]) -> Iterator[Found]:
        for effect in (effect for call in calls for effect in (call.effects or [])[:MAX_ROWS_FOR_A_CALL]):
            if effect.op == "insert":
                yield from self._snapshot.referred_to(effect.table, effect.row)
            else:
                yield from self._snapshot.find(effect.table, {c: decoded(value) for c, value in effect.key.items()})

    def _children(self, row: Found) -> Iterator[Found]:
        for children in self._snapshot.children(row):
            differing = self._differing(children)
            if len(differing) <= MAX_CHILDREN:
                yield from differing
            else:
                self._crowds += differing
                self.notes.append(
                    f"More than {MAX_CHILDREN} new or changed rows of {differing[0].table} refer to "
                    f"{self._place(row)}. The task has only those that the calls need."
                )

    def _differing(self, rows: Iterable[Found]) -> list[Found]:
        return list(islice(filter(self._snapshot.change, rows), _MAX_CANDIDATES + 1))

    async def _add_for_last(self, calls: Sequence[Made]) -> None:
        """Add the fewest rows that bring the last of these calls as near to its original as any rows do."""
        for candidates in self._candidates(calls[-1].step):
            if not (differences := await self._differences([], calls)):
                return
            rows = self._addable(self._chosen, candidates())
            best = await self._differences(rows, calls)
            if best is None or len(best) >= len(differences):
                continue

            async def is_enough(added: list[Found], best: set[Place] = best) -> bool:
                left = await self._differences(added, calls)
                return left is not None and left <= best

            try:
                self._chosen += await _fewest([], rows, is_enough, MAX_ROWS_FOR_A_CALL)
            except _TooManyRows:
                self.notes.append(
                    f"A call of {calls[-1].step.tool} reads more than {MAX_ROWS_FOR_A_CALL} rows that differ from "
                    "the backend's, and they are left out. If they matter, add them to the backend's data."
                )
                return

    def _candidates(self, call: Step) -> list[Callable[[], list[Found]]]:
        """The likely rows, and then the rest, which are slow to list."""

        def likely() -> list[Found]:
            values = [value for _, value in leaves([call.arguments, parsed(call.result or "")])]
            keys = {value for value in values if isinstance(value, str | int)}
            keys.update(word for value in values if isinstance(value, str) for word in WORD.findall(value))
            rows = [row for table in self._snapshot.tables for row in self._snapshot.with_keys(table, keys)]
            return self._differing(dict.fromkeys(rows + self._crowds))

        return [likely, lambda: self._of_small_tables]

    @cached_property
    def _of_small_tables(self) -> list[Found]:
        rows: list[Found] = []
        for table in sorted((self._differing(self._snapshot.find(t, {})) for t in self._snapshot.tables), key=len):
            if len(rows) + len(table) <= _MAX_CANDIDATES:
                rows += table
        return rows

    async def _differences(self, added: list[Found], calls: Sequence[Made]) -> set[Place] | None:
        """Those of the last call. None if the backend refuses the rows."""
        try:
            template = self._backend.template(self._as_rows(self._chosen + added))
            return set((await replay(template, self._backend.schema, calls))[-1].differences)
        except InputError:
            return None

    def _addable(self, taken: list[Found], rows: list[Found]) -> list[Found]:
        """A new row may hold a unique value of a row that has since been removed, and that the backend still has."""
        with suppress(InputError):
            self._as_rows(taken + rows)
            return rows
        if len(rows) <= 1:
            return []
        first = self._addable(taken, rows[: len(rows) // 2])
        return first + self._addable(taken + first, rows[len(rows) // 2 :])

    def _as_rows(self, chosen: Iterable[Found]) -> Rows:
        rows: Rows = {table: [] for table in self._snapshot.tables}
        for row in self._with_parents(chosen):
            if change := self._snapshot.change(row):
                rows[row.table].append(change)
        return in_working_order(self._snapshot.backend, {table: each for table, each in rows.items() if each})

    def _with_parents(self, rows: Iterable[Found]) -> list[Found]:
        reached = set(rows)
        waiting = list(reached)
        while waiting:
            parents = [parent for parent in self._snapshot.parents(waiting.pop()) if parent not in reached]
            reached.update(parents)
            waiting += parents
        return sorted(reached)

    def _place(self, row: Found) -> str:
        return row_place(row.table, {column: row.values[column] for column in self._backend.schema[row.table].key})


def _is_code(text: str) -> bool:
    """Such as O-7 or an email address. A plain word or number may equal a key by chance."""
    return not text.isdigit() and not text.isalpha()


async def _fewest(
    taken: list[Found], rows: list[Found], is_enough: Callable[[list[Found]], Awaitable[bool]], limit: int
) -> list[Found]:
    """Those of `rows` that are needed beside `taken`, given that all of them together are enough."""
    if await is_enough(taken):
        return []
    if limit < 1:
        raise _TooManyRows
    if len(rows) <= 1:
        return rows
    first, second = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    needed = await _fewest(taken + first, second, is_enough, limit)
    return await _fewest(taken + needed, first, is_enough, limit - len(needed)) + needed


def in_working_order(backend: SqliteBackend, rows: Rows) -> Rows:
    """Raises InputError if the backend refuses the rows.

    Triggers fire as a task's rows are added, so a refund may be added to its order's total for a second time. With the
    tables in reverse order, the order's own row has the last word.
    """
    if _altered(backend, rows):
        with suppress(InputError):
            if not _altered(backend, backwards := dict(reversed(rows.items()))):
                return backwards
    return rows


def _altered(backend: SqliteBackend, rows: Mapping[str, Sequence[Row]]) -> bool:
    with closing(backend.clone(backend.template(rows).pages.copy())) as clone:
        if not clone.execute("select 1 from sqlite_schema where type = 'trigger'").fetchall():
            return False
        database = backend.database(clone)
        for table, table_rows in rows.items():
            for row in table_rows:
                if not database.find(table, **{column: decoded(value) for column, value in row.items()}):
                    return True
        return False
