"""An app's own transactions, kept as a savepoint inside the transaction of one tool call."""

from collections.abc import Callable
from threading import get_ident
from weakref import ReferenceType, ref

import apsw


class Transactions:
    """Each connection may be in a transaction, and as in SQLite only one at a time may write."""

    def __init__(self, connection: apsw.Connection, on_commit: Callable[[], None] | None) -> None:
        self._connection, self._on_commit = connection, on_commit
        self.begun: dict[ReferenceType[object], str] = {}  # to the savepoint that began it, if one did
        self._writer: ReferenceType[object] | None = None
        self.writing_thread = 0

    def begin(self, owner: object, savepoint: str = "") -> None:
        self.begun.setdefault(ref(owner), savepoint)

    def start_writing(self, owner: object) -> None:
        if self._writer is None:
            self._connection.execute("savepoint statecheck_app")
            self._writer, self.writing_thread = ref(owner), get_ident()
        elif self._writer() is not owner:
            raise apsw.BusyError("database is locked")

    def commit(self, owner: object) -> None:
        if self._writer and self._writer() is owner:
            if self._connection.status(apsw.SQLITE_DBSTATUS_DEFERRED_FKS)[0]:  # a savepoint would let these through
                raise apsw.ConstraintError("FOREIGN KEY constraint failed")
            self._connection.execute("release statecheck_app")
            self._writer = None
            if self._on_commit:
                self._on_commit()
        self.begun.pop(ref(owner), None)

    def rollback(self, owner: object) -> None:
        if self._writer and self._writer() is owner:
            self.discard_uncommitted()
        self.begun.pop(ref(owner), None)

    def discard_abandoned(self) -> None:
        """A connection that was dropped without a commit loses its writes."""
        if self._writer and self._writer() is None:
            self.discard_uncommitted()

    def discard_uncommitted(self) -> None:
        if self._writer:
            self._writer = None
            if self._connection.in_transaction:
                self._connection.execute("rollback to statecheck_app; release statecheck_app")
            else:  # ON CONFLICT ROLLBACK ended the call's transaction too
                self._connection.execute("begin")
