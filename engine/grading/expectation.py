"""What a task expects: changes to rows, rules for the final state, and the values of single writes."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import UNSET, Struct

from engine.records.transcript import Row


class Match(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A test of one field, used in place of a plain value. Every part given must hold."""

    equals: Any = UNSET
    ordered: bool = False  # with `equals`: lists must be in the same order, and text is never read as JSON
    one_of: Sequence[Any] = ()
    text: str | None = None  # the same words, whatever the case, spacing and punctuation
    contains: Sequence[str] = ()  # each as whole words or a whole number
    omits: Sequence[str] = ()
    at_least: float | None = None
    at_most: float | None = None
    null: bool | None = None
    ref: str | None = None  # the generated id of the new row with this label
    any: bool = False  # whatever it holds, changed or not


class Insert(Struct, frozen=True, omit_defaults=True):
    """A new row. A column that isn't named must hold its default, unless it is generated or ignored."""

    table: str
    values: Row
    label: str = ""  # lets other rows point at this one with `Match(ref=label)`
    optional: bool = False  # allowed, but not required
    count: int = 1  # how many rows the change stands for


class Update(Struct, frozen=True, omit_defaults=True):
    """A change to the row that `where` picks out as it was before. A column that isn't named must not change.

    If `where` matches more rows than `count`, any of them will do. A row that already held the `values` is not counted.
    An optional change may be made to any number of rows up to `count`.
    """

    table: str
    where: Row
    values: Row
    optional: bool = False
    count: int = 1


class Delete(Struct, frozen=True, omit_defaults=True):
    """The removal of the row that `where` picks out."""

    table: str
    where: Row
    optional: bool = False
    count: int = 1


Change = Insert | Update | Delete


class Invariant(Struct, frozen=True, forbid_unknown_fields=True):
    """A rule of the final state: a read-only query that returns the rows which break it."""

    name: str
    never: str


class Payload(Struct, frozen=True):
    """A check on one action: `tool` must write to `table`, and each row it writes there must then hold `values`.

    Unlike an expected change, it sees a write that a later call overwrote, and fields that are otherwise ignored.
    """

    name: str
    tool: str
    table: str
    values: Row


class TableSchema(Struct, frozen=True):
    """What grading needs to know of a table."""

    columns: tuple[str, ...]
    key: tuple[str, ...] = ()  # empty where rows have no declared key
    defaults: Row = {}  # for the columns whose default is not NULL
    generated: frozenset[str] = frozenset()  # filled in by the system, so compared only where a task names them
    references: dict[str, str] = {}  # column to the table whose key it holds
    derived: frozenset[str] = frozenset()  # the generated columns that also change by themselves as a row changes


Schema = Mapping[str, TableSchema]


class Expectation(Struct, frozen=True, kw_only=True):
    """The changes that the final state must show."""

    schema: Schema
    changes: Sequence[Change] = ()
    ignore: frozenset[str] = frozenset()  # `table`, `table.column` or `*.column`
    exact: bool = False  # a field that must not change may not even be respelled, reordered or rounded
