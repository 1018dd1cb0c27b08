"""The two parts of an external backend: where each trial's database lives, and a server that offers tools on it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Protocol

from engine.grading.expectation import Invariant, Schema
from engine.records.transcript import Effect, Row, ToolSpec
from engine.records.trial import Finding
from engine.sandbox.protocol import State, ToolResult

Rows = Mapping[str, Sequence[Row]]
"""A task's rows, by table."""
SQLITE_URL = "sqlite:///"
"""The start of a SQLite file's URL. Its absolute path follows."""


class TrialDatabase(Protocol):
    """One trial's database. Its methods are called one at a time, while other clients may be writing to it."""

    url: str

    def transaction(self) -> AbstractContextManager[Any]:
        """The `db` of one call to a function in tools.py. It may block, and is entered in the thread of that function.

        It commits if the block ends well, and otherwise rolls back. What the database refuses becomes a ToolError.
        """

    async def effects(self, call: int) -> list[Effect]:
        """What any client has committed since this was last asked, marked with this call's number."""

    async def is_being_written(self) -> bool:
        """Whether a client has begun to write, and has not yet committed or rolled back."""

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
    system_digest: str  # the same without any policy, documents and tool descriptions

    async def open(self, rows: Rows, seed: int) -> TrialDatabase:
        """A clean database with a task's rows on top, which are no effects. Raises InputError if they don't fit."""

    def check_invariant(self, invariant: Invariant, where: str) -> None:
        """Raise InputError unless it is one query that only reads."""


class Connection(Protocol):
    """To one running server."""

    @property
    def is_alive(self) -> bool: ...

    async def tools(self) -> Mapping[str, ToolSpec | None]:
        """By name. One that is not offered may be left undescribed."""

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Whatever the server answers is a result. If it gives no answer, that raises ServerError."""

    def end_trial(self) -> None:
        """Forget whatever must not reach the next one, such as a cookie."""


class ToolServer(Protocol):
    def start(self, database_url: str) -> AbstractAsyncContextManager[Connection]:
        """A process of its own on this database, which is ended on leaving."""
