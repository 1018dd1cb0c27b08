"""The call of an app that the running code belongs to. It is how shared connections and the clock find their trial."""

from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from datetime import datetime
from functools import cache, partial
from threading import RLock
from typing import Any, Self
from weakref import WeakKeyDictionary

from engine.sandbox.pages import Clone
from engine.sandbox.transactions import Transactions

_current: ContextVar["RunningCall | None"] = ContextVar("statecheck_call", default=None)


class SetUpError(RuntimeError):
    """An app did what can't be done on a trial's clone. It is never a refusal, and no agent is to blame."""


def running_call() -> "RunningCall | None":
    """A task that a tool left behind keeps its context, but belongs to no call."""
    call = _current.get()
    return call if call and not call.ended else None


class RunningCall:
    """A context manager around one call. All that a connection or a cursor knows of a trial is held here."""

    ended = False
    _failure: SetUpError | None = None

    def __init__(
        self,
        clone: Clone,
        now: datetime,
        database: str | None = None,
        on_commit: Callable[[], None] | None = None,
    ) -> None:
        self.clone = clone
        self.now = now  # what Python's clock must say
        self.database = database  # the name of the file that stands for the clone, if any
        self.cleanups: list[Callable[[], None]] = []
        self.async_cleanups: list[Callable[[], Awaitable[None]]] = []  # for an async tool's caller to await
        self.lock = RLock()  # held for each statement, since a call may have several threads
        self.results: WeakKeyDictionary[object, Any] = WeakKeyDictionary()  # by cursor
        self.transactions = Transactions(clone.connection, on_commit)

    def fail(self, message: str) -> SetUpError:
        """The error to raise. It is raised again as the call ends, in case the app catches it."""
        self._failure = SetUpError(message)
        return self._failure

    def run(self, function: Callable[..., Any], /, *values: Any, **named: Any) -> Any:
        """Call a function as part of this call, from another thread."""
        token = _current.set(self)
        try:
            return function(*values, **named)
        finally:
            _current.reset(token)

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            while self.cleanups:
                self.cleanups.pop()()
        finally:
            _current.reset(self._token)
            with self.lock:
                self.ended = True
                self.transactions.discard_uncommitted()
        if self._failure and isinstance(error, Exception | None):
            raise self._failure


@cache
def follow_into_thread_pools() -> None:
    """For the rest of the process, a job that a call gives to an executor has that call's clone and clock."""
    executor: Any = ThreadPoolExecutor
    real_submit = executor.submit

    def submit(self: ThreadPoolExecutor, function: Callable[..., Any], /, *values: Any, **named: Any) -> Any:
        call = running_call()
        return real_submit(self, partial(call.run, function) if call else function, *values, **named)

    executor.submit = submit
