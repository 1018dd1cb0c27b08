"""The tool call that the running code belongs to. It is how shared connections and the clock find their trial."""

from collections.abc import Callable
from contextvars import ContextVar
from datetime import datetime
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from engine.sandbox.pages import Clone
from engine.sandbox.transactions import Transactions

_current: ContextVar["RunningCall | None"] = ContextVar("statecheck_call", default=None)


def running_call() -> "RunningCall | None":
    """A task that a tool left behind keeps its context, but belongs to no call."""
    call = _current.get()
    return call if call and not call.ended else None


class RunningCall:
    """A context manager around one call. All that a connection or a cursor knows of a trial is held here."""

    ended = False
    functions: object = None  # the SQL functions that were last given to the clone

    def __init__(
        self,
        clone: Clone,
        now: datetime | None = None,
        database: str | None = None,
        on_commit: Callable[[], None] | None = None,
    ) -> None:
        self.clone = clone
        self.now = now  # what Python's clock must say, if it is frozen
        self.database = database  # the name of the file that stands for the clone, if any
        self.cleanups: list[Callable[[], None]] = []
        self._on_commit = on_commit

    @cached_property
    def transactions(self) -> Transactions:
        transactions = Transactions(self.clone.connection, self._on_commit)
        self.cleanups.insert(0, transactions.discard_uncommitted)
        return transactions

    @cached_property
    def results(self) -> WeakKeyDictionary[object, Any]:
        """By cursor."""
        return WeakKeyDictionary()

    def __enter__(self) -> None:
        self._token = _current.set(self)

    def __exit__(self, *_: object) -> None:
        try:
            while self.cleanups:
                self.cleanups.pop()()
        finally:
            self.ended = True
            _current.reset(self._token)
