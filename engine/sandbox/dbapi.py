"""A `sqlite3` connection that holds no database. Each statement goes to the clone of the call that makes it.

So an app may keep one in a module or a pool, and share it among any number of trials. The classes derive from
sqlite3's own, so that `isinstance` and an app's subclasses work.

`text_factory` is ignored. Backups, extensions, authorizers and the other low-level methods are errors.
"""

import re
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import islice
from operator import methodcaller
from threading import get_ident
from typing import Any, NoReturn, Self
from weakref import ref

import apsw

from engine.sandbox.layout import quoted
from engine.sandbox.running_call import RunningCall, SetUpError, running_call

_COMMENTS = r"(?:\s|--[^\n]*|/\*.*?\*/)*+"
_FIRST_WORD = re.compile(rf"{_COMMENTS}(\w*)", re.DOTALL)
_ROLLBACK_TO = re.compile(r"\bto\b", re.IGNORECASE)
_STORAGE_PRAGMA = re.compile(
    r"\s*pragma\s+(?:main\.)?(journal_mode|locking_mode|synchronous|temp_store|query_only)\b.*", re.I | re.DOTALL
)
_BUSY_PAUSE = 0.001
_CHANGES_ROWS = ("insert", "update", "delete", "replace")
_STORED_TYPES = frozenset({int, float, str, bytes, type(None)})
_ERRORS: dict[type[Exception], type[sqlite3.Error]] = {
    apsw.ConstraintError: sqlite3.IntegrityError,
    apsw.MismatchError: sqlite3.IntegrityError,
    apsw.TooBigError: sqlite3.DataError,
    apsw.BindingsError: sqlite3.ProgrammingError,
}


Described = tuple[tuple[str, str | None], ...]
"""The name and the declared type of each column."""
Description = tuple[tuple[Any, ...], ...]


@dataclass(slots=True)
class _Result:
    rows: Iterator[tuple[Any, ...]] = field(default_factory=lambda: iter(()))
    description: Description | None = None
    rowcount: int = -1
    lastrowid: int | None = None


class Connection(sqlite3.Connection):
    isolation_level: Any = ""
    autocommit: Any = -1  # sqlite3's legacy mode, in which `isolation_level` decides
    detect_types = 0
    timeout = 5.0
    functions: Mapping[object, Callable[[apsw.Connection], object]] = {}  # each registers one with a clone

    def __init__(
        self,
        database: object = "",
        timeout: float = 5.0,
        detect_types: int = 0,
        isolation_level: str | None = "",
        *_: Any,
        **options: Any,
    ) -> None:
        super().__init__(":memory:", check_same_thread=False)  # or sqlite3's C code would crash on this object
        super().close()
        self.timeout, self.detect_types, self.isolation_level = timeout, detect_types, isolation_level
        self.autocommit = options.get("autocommit", -1)
        self.row_factory, self.text_factory = None, str

    def cursor(self, factory: Any = sqlite3.Cursor) -> Any:
        return rebased(factory, Cursor)(self)

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return Cursor(self).execute(sql, parameters)

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Any:
        return Cursor(self).executemany(sql, parameters)

    def executescript(self, script: str, /) -> Any:
        return Cursor(self).executescript(script)

    def commit(self) -> None:
        if call := running_call():
            try:
                with call.lock:
                    call.transactions.commit(self)
            except apsw.Error as error:
                raise _translated(error) from error

    def rollback(self) -> None:
        if call := running_call():
            with call.lock:
                call.transactions.rollback(self)

    def close(self) -> None:
        """It stays usable, since another trial may hold it too."""
        self.rollback()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> Any:
        try:
            if kind is None:
                self.commit()
        finally:
            self.rollback()

    @property
    def in_transaction(self) -> bool:
        call = running_call()
        return call is not None and ref(self) in call.transactions.begun

    @property
    def total_changes(self) -> int:
        return _call().clone.connection.total_changes()

    def getlimit(self, category: int, /) -> int:
        return _call().clone.connection.limit(category)

    def create_function(self, name: str, narg: int, func: Any, *, deterministic: bool = False) -> None:
        self._register((name, narg), "create_scalar_function", name, func, narg, deterministic=deterministic)

    def create_aggregate(self, name: str, n_arg: int, aggregate_class: Any) -> None:
        def start() -> tuple[Any, Any, Any]:
            return aggregate_class(), aggregate_class.step, aggregate_class.finalize

        self._register((name, n_arg), "create_aggregate_function", name, start, n_arg)

    def create_collation(self, name: str, callback: Any, /) -> None:
        self._register(name, "create_collation", name, callback)

    def _register(self, key: object, method: str, *values: Any, **named: Any) -> None:
        self.functions = {**self.functions, key: methodcaller(method, *values, **named)}

    def set_trace_callback(self, trace_callback: Any) -> None:
        """Nothing is traced."""

    def _unsupported(self, *_: Any, **__: Any) -> NoReturn:
        raise _call().fail("The app used a method of sqlite3.Connection that a trial's clone lacks, such as backup.")

    backup = blobopen = create_window_function = deserialize = enable_load_extension = interrupt = _unsupported
    load_extension = serialize = set_authorizer = set_progress_handler = setlimit = _unsupported


class Cursor(sqlite3.Cursor):
    """It reads all of a statement's rows at once, so that none is left running on the clone."""

    arraysize = 1

    def __init__(self, connection: Connection) -> None:
        self._connection, self.row_factory = connection, connection.row_factory

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        call = _call()
        call.results[self] = _execute(call, self._connection, sql, parameters)
        return self

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> Self:
        call = _call()
        changed = sum(_execute(call, self._connection, sql, each).rowcount for each in parameters)
        call.results[self] = _Result(rowcount=changed)
        return self

    def executescript(self, script: str, /) -> Self:
        call, statement = _call(), ""
        self._connection.commit()
        for piece in script.split(";"):
            statement += f"{piece};"
            if apsw.complete(statement):
                _execute(call, self._connection, statement, (), may_begin=False)
                statement = ""
        _execute(call, self._connection, statement, (), may_begin=False)
        return self

    def __next__(self) -> Any:
        for row in self.fetchmany(1):
            return row
        raise StopIteration

    def fetchone(self) -> Any:
        return next(self, None)

    def fetchmany(self, size: int | None = None) -> list[Any]:
        return self._fetch(size or self.arraysize)

    def fetchall(self) -> list[Any]:
        return self._fetch(None)

    def _fetch(self, size: int | None) -> list[Any]:
        result = self._result
        rows = islice(result.rows, size)
        factory: Any = self.row_factory
        if factory is None:
            return list(rows)
        is_row_class = isinstance(factory, type) and issubclass(factory, sqlite3.Row)
        cursor = _cursor_with(result.description) if is_row_class and result.description else self
        return [factory(cursor, row) for row in rows]

    def close(self) -> None:
        """Its rows go with the call."""

    @property
    def _result(self) -> _Result:
        return _call().results.get(self) or _Result()

    @property
    def connection(self) -> Connection:
        return self._connection

    @property
    def description(self) -> Any:
        return self._result.description

    @property
    def rowcount(self) -> int:
        return self._result.rowcount

    @property
    def lastrowid(self) -> int | None:
        return self._result.lastrowid


@cache
def rebased(subclass: type, base: type) -> type:
    """An app's subclass of a sqlite3 class, with ours between the two, where its `super()` calls arrive."""
    return base if issubclass(base, subclass) else type(subclass.__name__, (subclass, base), {})


def _call() -> RunningCall:
    if call := running_call():
        return call
    raise SetUpError(
        "The app used its database outside a tool call, where no trial's clone can be chosen. Finish the work before "
        "the tool returns, and use a ThreadPoolExecutor or `asyncio.to_thread` in place of a bare thread."
    )


def _execute(call: RunningCall, connection: Connection, sql: str, parameters: Any, may_begin: bool = True) -> _Result:
    """As in SQLite, it waits while another thread's connection is writing."""
    waited = 0.0
    while True:
        with call.lock:
            try:
                return _try_once(_call(), connection, sql, parameters, may_begin)  # the call may have ended by now
            except apsw.Error as error:
                is_busy = isinstance(error, apsw.BusyError) and call.transactions.writing_thread != get_ident()
                if not is_busy or waited >= connection.timeout:
                    call.clone.note_failure(error)
                    raise _translated(error) from error
        time.sleep(_BUSY_PAUSE)
        waited += _BUSY_PAUSE


def _try_once(call: RunningCall, connection: Connection, sql: str, parameters: Any, may_begin: bool) -> _Result:
    transactions, word = call.transactions, _first_word(sql)
    try:
        transactions.discard_abandoned()
        if _control_transaction(call, connection, word, sql):
            return _Result()
        if word == "pragma":  # the clone's storage is not the app's to set, so it is only read
            sql = _STORAGE_PRAGMA.sub(r"pragma \1", sql)
        if may_begin and _begins_implicitly(connection, word):
            transactions.begin(connection)
        if ref(connection) in transactions.begun:
            return _run(call, connection, word, sql, parameters)
        try:
            result = _run(call, connection, word, sql, parameters)
            transactions.commit(connection)
        except BaseException:
            transactions.rollback(connection)
            raise
        return result
    except apsw.Error:
        if not call.clone.connection.in_transaction:
            transactions.rollback(connection)
        raise


@lru_cache(maxsize=1024)
def _first_word(sql: str) -> str:
    found = _FIRST_WORD.match(sql)
    return found[1].lower() if found else ""


def _begins_implicitly(connection: Connection, word: str) -> bool:
    if isinstance(connection.autocommit, bool):
        return not connection.autocommit
    return connection.isolation_level is not None and word in _CHANGES_ROWS


def _control_transaction(call: RunningCall, connection: Connection, word: str, sql: str) -> bool:
    """Act on a statement that begins or ends a transaction. Gives whether nothing is left to run."""
    transactions = call.transactions
    savepoint = sql.rstrip("; \n").rpartition(" ")[2].lower() if word in ("savepoint", "release") else ""
    if word == "begin":
        transactions.begin(connection)
    elif word in ("commit", "end") or (word == "release" and transactions.begun.get(ref(connection)) == savepoint):
        transactions.commit(connection)
    elif word == "rollback" and not _ROLLBACK_TO.search(sql):
        transactions.rollback(connection)
    else:
        if word == "savepoint":
            transactions.start_writing(connection)
            transactions.begin(connection, savepoint)
        return False
    return True


def _run(call: RunningCall, connection: Connection, word: str, sql: str, parameters: Any) -> _Result:
    clone = call.clone
    described: Described = ()

    def prepared(cursor: apsw.Cursor, statement: str, _: Any) -> bool:
        nonlocal described
        if len(statement) < len(sql) and statement and _first_word(sql[len(statement) :]):
            raise sqlite3.ProgrammingError("You can only execute one statement at a time.")
        described = described or cursor.get_description()
        if not cursor.is_readonly:
            call.transactions.start_writing(connection)
        return True

    if clone.functions is not connection.functions:
        for register in connection.functions.values():
            register(clone.connection)
        clone.functions = connection.functions
    rows: list[Any] = clone.execute_any(sql, _adapted(parameters), prepared).fetchall()
    if connection.detect_types:
        rows = _converted(rows, [_converter(name, declared, connection.detect_types) for name, declared in described])
    rowcount = clone.connection.changes() if word in _CHANGES_ROWS else -1
    description = _description(described, connection.detect_types)
    return _Result(iter(rows), description, rowcount, clone.connection.last_insert_rowid())


@lru_cache(maxsize=1024)
def _description(described: Described, detect_types: int) -> Description | None:
    names = [name for name, _ in described]
    if detect_types & sqlite3.PARSE_COLNAMES:
        names = [name.partition("[")[0].rstrip() for name in names]
    return tuple((name, None, None, None, None, None, None) for name in names) or None


def _translated(error: apsw.Error) -> sqlite3.Error:
    return _ERRORS.get(type(error), sqlite3.OperationalError)(str(error))


def _adapted(parameters: Any) -> Any:
    if isinstance(parameters, Mapping):
        return {name: _adapt(value) for name, value in parameters.items()}
    return [value if type(value) in _STORED_TYPES else _adapt(value) for value in parameters]


def _adapt(value: Any) -> Any:
    adapted = sqlite3.adapt(value, sqlite3.PrepareProtocol, value)
    if adapted is None or isinstance(adapted, int | float | str | bytes | bytearray | memoryview):
        return adapted
    raise sqlite3.ProgrammingError(f"Error binding a parameter: type '{type(value).__name__}' is not supported")


@lru_cache(maxsize=1024)
def _type_names(column: str, declared: str | None, detect_types: int) -> list[str]:
    in_name = re.findall(r"\[(.*?)\]", column) if detect_types & sqlite3.PARSE_COLNAMES else []
    in_schema = re.findall(r"^[^ (]+", declared or "") if detect_types & sqlite3.PARSE_DECLTYPES else []
    return [name.upper() for name in in_name + in_schema]


def _converter(column: str, declared: str | None, detect_types: int) -> Callable[[bytes], Any] | None:
    return next(filter(None, map(sqlite3.converters.get, _type_names(column, declared, detect_types))), None)


def _converted(rows: list[Any], converters: Sequence[Callable[[bytes], Any] | None]) -> list[Any]:
    def convert(value: Any, converter: Callable[[bytes], Any] | None) -> Any:
        if converter is None or value is None:
            return value
        return converter(value if isinstance(value, bytes) else str(value).encode())

    return [tuple(map(convert, row, converters)) for row in rows] if any(converters) else rows


@lru_cache(maxsize=256)
def _cursor_with(description: Description) -> sqlite3.Cursor:
    """sqlite3.Row takes its names from a real cursor, and from nothing else."""
    connection = sqlite3.Connection(":memory:")
    cursor = connection.execute("select " + ", ".join(f"null as {quoted(name)}" for name, *_ in description))
    connection.close()
    return cursor
