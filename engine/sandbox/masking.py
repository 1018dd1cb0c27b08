"""What becomes of each column when some are masked, whatever the kind of database."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import Struct

from engine.errors import InputError, suggest
from engine.sandbox.masks import ANY_WIDTH, Masks, is_copy

SAMPLE_SIZE = 1000
"""How many values of a column show whether it is a copy of a masked one."""

T = TypeVar("T")
ColumnName = tuple[str, str]
"""A table, and a column of it."""


class Privacy(Struct, frozen=True):
    """What the user asks to have withheld from a copy. Columns are named as `table.column`."""

    exclude: Sequence[str] = ()
    mask: Sequence[str] = ()
    chase: Sequence[str] = ()  # globs: more columns in which masked words are replaced
    no_chase: Sequence[str] = ()  # globs: columns in which nothing is


class Relations(Struct):
    columns: list[ColumnName]  # those that can be written
    links: list[tuple[ColumnName, ColumnName]]  # foreign keys, from the child to the parent
    triggers: list[tuple[str, str]]  # a table, and the SQL of a trigger on it


class Masking:
    """A masked value is replaced in every other column, unless it is a single word.

    "Frank" is probably the customer in an order's note, and somebody else in a list of artists. So single words are
    chased only through the rows that belong to a masked table's, and where the user asks.
    """

    def __init__(self, privacy: Privacy, relations: Relations, source: str) -> None:
        self._relations, self._source = relations, source
        self._names = {f"{table}.{column}": (table, column) for table, column in relations.columns}
        self.masked = self._linked(
            self._names[known_name(n, self._names, "stored column", source)] for n in privacy.mask
        )
        chosen = self._linked(self._matching(privacy.chase))
        self._reach = {table: self._dependent_columns(table) | chosen for table, _ in self.masked}
        self._chased = {column for columns in self._reach.values() for column in columns}
        self._spared = self._linked(self._matching(privacy.no_chase))
        self.possible_copies = self._chased - self._spared - self.masked - _keys(relations)
        self._originals: dict[ColumnName, ColumnName] = {}
        self._changed: Counter[ColumnName] = Counter()
        self._left: Counter[ColumnName] = Counter()

    def mask_copies(
        self, private: Mapping[ColumnName, Collection[Any]], samples: Mapping[ColumnName, Collection[Any]]
    ) -> list[ColumnName]:
        """Add to the masked columns those that copy one, as an invoice's address does, and give them."""
        for column, sample in samples.items():
            for original, values in private.items():
                if column in self._reach[original[0]] and is_copy(sample, values):
                    self._originals[column] = original
        self.masked |= self._originals.keys()
        return list(self._originals)

    def learn(self, private: Mapping[ColumnName, Iterable[Any]], widths: Mapping[ColumnName, int]) -> None:
        """Take the values of the masked columns, before any value is hidden."""
        narrowest: dict[Any, int] = {}
        for column, values in private.items():
            for value in values:
                narrowest[value] = min(widths.get(column, ANY_WIDTH), narrowest.get(value, ANY_WIDTH))
        self._masks = Masks(narrowest)
        self._scrub = lru_cache(4096, typed=True)(self._masks.scrub)
        self._appears_in = lru_cache(4096, typed=True)(self._masks.appears_in)

    def hide(self, column: ColumnName, value: Any) -> Any:
        """What the copy holds in place of this value."""
        if column in self.masked:
            return self._masks.mask(value)
        return value if column in self._spared else self._scrub(value, chased=column in self._chased)

    def visit(self, column: ColumnName, value: Any) -> bool:
        """Whether the value must be hidden. Call this once for each row, which it counts for the notes."""
        if column in self.masked:
            return True
        if column in self._spared or not self._appears_in(value):
            return False
        hidden = self.hide(column, value)
        if column not in self._chased and self._appears_in(hidden):
            self._left[column] += 1
        if hidden == value:
            return False
        self._changed[column] += 1
        return True

    def notes(self, kept_tables: Collection[str]) -> list[str]:
        notes = []
        for column in sorted(self.masked):
            reason = f", a copy of {'.'.join(self._originals[column])}" if column in self._originals else ""
            if column[0] in kept_tables:
                notes.append(f"Masked {'.'.join(column)}{reason}.")
        for name, column in self._names.items():
            if self._changed[column]:
                notes.append(f"Masked the same values in {name} (rows: {self._changed[column]:,}).")
            if self._left[column]:
                notes.append(
                    f"Left {name} with words that are also masked values (rows: {self._left[column]:,}). "
                    f"If they mean the same people or things, add --chase {shlex.quote(name)}."
                )
        return notes

    def refusal(self, name: str, reason: str) -> InputError:
        return InputError(
            f"{self._source}: {name} can't take masked values: {reason}. "
            "Leave the table out with --exclude, or mask fewer columns."
        )

    def _matching(self, patterns: Sequence[str]) -> set[ColumnName]:
        columns = set()
        for pattern in patterns:
            names = [name for name in self._names if fnmatchcase(name.lower(), pattern.lower())]
            names = names or [known_name(pattern, self._names, "stored column", self._source)]
            columns |= {self._names[name] for name in names}
        return columns

    def _linked(self, columns: Iterable[ColumnName]) -> set[ColumnName]:
        """The columns, and all that foreign keys tie to them."""
        links = self._relations.links
        return _reachable(columns, [*links, *((parent, child) for child, parent in links)])

    def _dependent_columns(self, start: str) -> set[ColumnName]:
        """Those of a table, and of the tables that refer to it or that its triggers fill, less keys."""
        columns, links = self._relations.columns, self._relations.links
        tables = {table for table, _ in columns}
        steps = [(parent, child) for (child, _), (parent, _) in links]
        steps += [
            (owner, table) for owner, sql in self._relations.triggers for table in tables if writes_to(sql, table)
        ]
        dependent = _reachable([start], steps)
        return {column for column in columns if column[0] in dependent} - _keys(self._relations)


def _keys(relations: Relations) -> set[ColumnName]:
    return {end for link in relations.links for end in link}


def _reachable(start: Iterable[T], steps: Sequence[tuple[T, T]]) -> set[T]:
    reached = set(start)
    while more := {to for origin, to in steps if origin in reached} - reached:
        reached |= more
    return reached


def writes_to(trigger: str, table: str) -> bool:
    name = re.escape(table.rpartition(".")[2])
    return bool(re.search(rf"""\binto\s+(\S+\.)?["'`\[]?{name}(?!\w)""", trigger, re.IGNORECASE))


def named(name: str, known: Collection[str]) -> str | None:
    """The known name, whatever its case."""
    return name if name in known else next((other for other in known if other.lower() == name.lower()), None)


def known_name(name: str, known: Collection[str], what: str, source: str) -> str:
    if found := named(name, known):
        return found
    raise InputError(f'{source} has no {what} "{name}". {suggest(name, known)}')
