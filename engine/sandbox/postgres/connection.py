"""The connection that tools use. A call is one transaction, so the commits of an app's own code are savepoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from random import Random
from typing import Any, Self

import psycopg
from psycopg.pq import TransactionStatus

from engine.errors import ToolError
from engine.sandbox.pages import STATEMENT_SECONDS
from engine.sandbox.postgres.address import Address, reason

_REFUSALS = (
    psycopg.IntegrityError,
    psycopg.DataError,
    psycopg.errors.ProgramLimitExceeded,  # a value too long for its index, for example
    psycopg.errors.WithCheckOptionViolation,
    psycopg.errors.QueryCanceled,
)
_current: ContextVar[object] = ContextVar("connection", default=None)


class CallConnection(psycopg.Connection[Any]):
    _is_in_call = False

    @classmethod
    def to(cls, address: Address, seed: int) -> Self:
        connection = cls.connect(address.url, autocommit=True, client_encoding="utf8")
        connection.execute(f"set statement_timeout = '{STATEMENT_SECONDS}s'; select setseed({Random(seed).random()})")
        connection.autocommit = False
        return connection

    @contextmanager
    def call(self) -> Iterator[None]:
        token, self._is_in_call = _current.set(self), True
        try:
            self.commit()
            yield
            if self.info.transaction_status == TransactionStatus.INERROR:  # the tool caught an error, and went on
                self.rollback()
            super().commit()
        except BaseException as error:
            if not self.closed:
                super().rollback()
            if refusal := _refusal(error):
                raise ToolError(f"The database refused this: {reason(refusal)}") from None
            if isinstance(error, psycopg.errors.NoActiveSqlTransaction):
                raise RuntimeError("A tool's whole call is one transaction. Remove its COMMIT or ROLLBACK.") from None
            raise
        finally:
            self._is_in_call = False
            _current.reset(token)

    @contextmanager
    def reading(self) -> Iterator[None]:
        self.execute("set transaction read only")
        try:
            yield
        finally:
            super().rollback()

    def cursor(self, *arguments: Any, **options: Any) -> Any:
        if _current.get() not in (None, self):
            raise RuntimeError(
                "A tool used the connection of another trial. Call db.connection() in each call, and keep it in no "
                "pool that outlasts the call."
            )
        return super().cursor(*arguments, **options)

    def commit(self) -> None:
        if self.info.transaction_status == TransactionStatus.INERROR:
            self.rollback()  # as a real commit does
        else:
            self.execute("savepoint committed", prepare=False)

    def rollback(self) -> None:
        if self._is_in_call:  # a pool may also roll back between calls
            self.execute("rollback to committed", prepare=False)

    def close(self) -> None:
        """It stays open for the rest of the call, and for the next."""
        self.rollback()

    def disconnect(self) -> None:
        super().close()


def _refusal(error: BaseException | None) -> psycopg.Error | None:
    """An ORM raises an error of its own from the driver's. One that the tool raised is already the agent's to read."""
    while error is not None and not isinstance(error, ToolError):
        if isinstance(error, psycopg.Error) and _is_refusal(error):
            return error
        error = error.__cause__
    return None


def _is_refusal(error: psycopg.Error) -> bool:
    """Whether a value was at fault, and not the tool's SQL."""
    if isinstance(error, psycopg.errors.SyntaxError):  # one that is at no place in the SQL is in a search, or the like
        return not (error.diag.statement_position or error.diag.internal_position)
    is_raised_by_function = error.diag.source_function == "exec_stmt_raise"  # with any code that it likes
    return is_raised_by_function or isinstance(error, _REFUSALS)
