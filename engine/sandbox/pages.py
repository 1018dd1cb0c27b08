"""Copy-on-write SQLite files in memory: a clone costs what it changes, not what it stores.

A clone is used on the event loop, because a thread for each would cost more than the rest of the trial. So aiosqlite
serves only files on disk, and a slow tool must ask for a thread.
"""

import itertools
import time
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from enum import Enum
from random import Random
from typing import Any

import apsw
import orjson

from engine.grading.values import as_stored

STATEMENT_SECONDS = 5.0
MAX_VALUE_BYTES = 64 << 20
_UNIX_EPOCH_IN_JULIAN_MS = 210_866_760_000_000
_SET_UP = "pragma locking_mode=exclusive; pragma journal_mode=memory; pragma synchronous=off; pragma temp_store=memory"
_DROP_OR_ALTER = (apsw.SQLITE_DROP_TABLE, apsw.SQLITE_DROP_VTABLE, apsw.SQLITE_ALTER_TABLE)
_names = itertools.count()


class Pages:
    """A shared image, and the pages that this copy has written over it. SQLite calls the x methods."""

    __slots__ = ("image", "size", "written")

    def __init__(self, image: bytes, written: dict[int, bytes] | None = None, size: int | None = None) -> None:
        self.image = image
        self.written = written or {}
        self.size = len(image) if size is None else size

    def copy(self) -> "Pages":
        return Pages(self.image, self.written.copy(), self.size)

    def flattened(self) -> "Pages":
        """The same content as one image, so that its copies start with nothing of their own."""
        if not self.written:
            return self
        step = len(next(iter(self.written.values())))
        # SQLite never writes a page that one transaction both takes and frees.
        return Pages(b"".join(self.xRead(step, offset).ljust(step, b"\0") for offset in range(0, self.size, step)))

    def xRead(self, amount: int, offset: int) -> bytes:
        start = offset if offset >= 512 else 0  # only the header is read from the middle of a page
        if (page := self.written.get(start)) is None:
            return self.image[offset : offset + amount]
        return page[offset - start : offset - start + amount]

    def xWrite(self, data: bytes, offset: int) -> None:
        self.written[offset] = page = bytes(data)
        self.size = max(self.size, offset + len(page))

    def xTruncate(self, size: int) -> None:
        self.size = size

    def xFileSize(self) -> int:
        return self.size

    def xSectorSize(self) -> int:
        return 512

    def _do_nothing(self, *_: int) -> bool:
        return False

    xClose = xLock = xUnlock = xSync = xFileControl = xCheckReservedLock = xDeviceCharacteristics = _do_nothing


class MemoryVfs(apsw.VFS):
    """All that SQLite knows of the outside: a clock that stands still, and the pages it is handed."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self.name = f"statecheck-{next(_names)}"
        self.opening: Pages | None = None
        self._julian_ms = round(now.timestamp() * 1000) + _UNIX_EPOCH_IN_JULIAN_MS
        super().__init__(self.name, "")

    def xOpen(self, name: str | apsw.URIFilename | None, flags: list[int]) -> Any:
        pages, self.opening = self.opening, None
        if pages is None:
            raise apsw.CantOpenError("A sandbox can't open another file.")
        return pages

    def xAccess(self, pathname: str, flags: int) -> bool:
        return False

    def xDelete(self, filename: str, syncdir: bool) -> None:
        """There are no files."""

    def xFullPathname(self, name: str) -> str:
        return name

    def xCurrentTimeInt64(self) -> int:
        return self._julian_ms


class Clone:
    """A connection to some pages, with seeded randomness and a limit on each statement's time."""

    __slots__ = ("_deadline", "_last", "_random", "_seed", "connection", "functions")

    def __init__(self, vfs: MemoryVfs, pages: Pages, seed: int = 0, *, foreign_keys: bool = True) -> None:
        self._seed = seed
        self._random: Random | None = None
        self._deadline = 0.0
        self._last: tuple[str, Any] = "", None
        self.functions: object = None  # the SQL functions that an app last gave it
        vfs.opening = pages
        self.connection = connection = apsw.Connection("clone", vfs=vfs.name)
        connection.config(apsw.SQLITE_DBCONFIG_ENABLE_FKEY, foreign_keys)
        connection.limit(apsw.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        connection.convert_binding = _bindable
        connection.create_scalar_function("random", self._random_integer, 0, flags=apsw.SQLITE_INNOCUOUS)
        connection.create_scalar_function("randomblob", self._random_blob, 1, flags=apsw.SQLITE_INNOCUOUS)
        connection.execute(_SET_UP).fetchall()
        connection.set_progress_handler(self._overdue, 100_000)

    def execute(self, sql: str, parameters: Any = None) -> apsw.Cursor:
        self._deadline, self._last = 0.0, (sql, parameters)
        return self.connection.execute(sql, parameters)

    def execute_any(self, sql: str, parameters: Any, on_prepared: Callable[..., bool] | None = None) -> apsw.Cursor:
        """Run SQL that a tool wrote. It may not drop or alter a table, which no effect would show."""
        lowered = sql.lower()
        if "drop" in lowered or "alter" in lowered:  # only then, since an authorizer slows all later compiling
            self.connection.authorizer = _keep_tables
        self._deadline, self._last = 0.0, (sql, parameters)
        if on_prepared is None:
            return self.connection.execute(sql, parameters)
        cursor = self.connection.cursor()
        cursor.exec_trace = on_prepared
        return cursor.execute(sql, parameters)

    def note_failure(self, error: apsw.Error) -> None:
        """Keep the last statement with its error, for code that may run others before it raises that."""
        vars(error)["statement"] = self._last

    def failed_on_a_value(self, error: BaseException) -> bool:
        """Whether the statement is sound, and failed on a value: malformed JSON, say, or a bad search query."""
        if not isinstance(error, apsw.SQLError) or "transaction" in str(error):
            return False
        try:
            self.connection.execute(*getattr(error, "statement", self._last), explain=1, can_cache=False).fetchall()
        except apsw.Error:
            return False
        return True

    def _overdue(self) -> bool:
        # Timed from the first check, so that quick statements never read a clock, and in CPU time, so that
        # a busy machine changes no verdict.
        self._deadline = self._deadline or time.thread_time() + STATEMENT_SECONDS
        return time.thread_time() > self._deadline

    @property
    def random(self) -> Random:
        self._random = self._random or Random(self._seed)
        return self._random

    def _random_integer(self, *_: Any) -> int:
        return self.random.getrandbits(64) - (1 << 63)

    def _random_blob(self, *size: Any) -> bytes:
        return self.random.randbytes(min(max(int(size[0] or 1), 1), MAX_VALUE_BYTES))

    def close(self) -> None:
        self.connection.close(force=True)


def _keep_tables(action: int, *_: Any) -> int:
    return apsw.SQLITE_DENY if action in _DROP_OR_ALTER else apsw.SQLITE_OK


def _bindable(cursor: apsw.Cursor, position: int, value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Decimal):
        return str(value)
    plain = as_stored(value)
    return orjson.dumps(plain).decode() if isinstance(plain, dict | list) else plain
