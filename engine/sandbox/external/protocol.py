"""Where a trial's database lives, when code outside the engine must be able to reach it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from engine.grading.expectation import Invariant, Schema
from engine.records.transcript import Effect, Row
from engine.records.trial import Finding
from engine.sandbox.protocol import State

Rows = Mapping[str, Sequence[Row]]
"""A task's rows, by table."""


class TrialDatabase(Protocol):
    """One trial's database. Its methods are called one at a time, while other clients may be writing to it."""

    url: str

    def transaction(self) -> AbstractContextManager[Any]:
        """The `db` of one call to a function in tools.py. It may block, and is entered in the thread of that function.

        It commits if the block ends well, and otherwise rolls back. What the database refuses becomes a ToolError.
        """

    async def effects(self, call: int) -> list[Effect]:
        """What any client has committed since this was last asked, marked with this call's number."""

    async def violations(self, invariants: Sequence[Invariant]) -> list[Finding]:
        """The invariants that the present state breaks."""

    def states(self) -> AbstractContextManager[tuple[State, State]]:
        """The first state and the present one, for a Python check to read."""

    async def reset(self, rows: Rows, seed: int) -> None:
        """Become what `DatabaseSource.open` would give, at the same URL. Clients may still be connected."""

    async def restore(self, effects: Sequence[Effect]) -> None:
        """Write a stored trial's net effects to a clean database, with no trigger firing, so it can be regraded."""

    async def close(self) -> None:
        """Remove the database."""


class DatabaseSource(Protocol):
    """A backend's data. It may be used from several event loops in turn, and clears what it holds at exit."""

    schema: Schema
    digest: str  # of the tables and their rows, and not of where they are kept

    async def open(self, rows: Rows, seed: int) -> TrialDatabase:
        """A clean database with a task's rows on top, which are no effects. Raises InputError if they don't fit."""

    def check_invariant(self, invariant: Invariant, where: str) -> None:
        """Raise InputError unless it is one query that only reads."""
