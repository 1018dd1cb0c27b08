"""A backend that isn't SQLite. Its system.py makes and reads the system, and effects come from snapshots.

Each hook and tool may be sync or async. Sync ones run in worker threads, one at a time for a system, but not always in
the same thread. `reset`, `snapshot`, `close` and sync tools are never interrupted. `reset` and `close` run in one task,
so `reset` may enter a client or a task group that `close` leaves. A `reset` that fails must clean up after itself.
`call` can add a transaction, or send `tool.__name__` to a server so that the tools need no bodies.

A snapshot follows every call, so the data should be small. One more is taken at the end, to catch background writes.
Only the folder's code and data files are pinned, so the system itself must stay the same between runs.
"""

import inspect
import math
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import anyio
import anyio.to_thread
from msgspec import Meta, Struct

from engine.errors import InputError, ToolError, sole_error, suggest
from engine.files.documents import convert
from engine.files.text import read_text
from engine.grading.expectation import Invariant, Schema, TableSchema
from engine.records.transcript import Row, ToolSpec
from engine.records.values import digest, storable
from engine.sandbox.folder import BackendSettings, instructions, read_documents, search_tools
from engine.sandbox.guidance import PinParts, pin_parts
from engine.sandbox.image import MAX_SQL_BYTES
from engine.sandbox.lifetime import Lifetime
from engine.sandbox.modules import code_digest, import_file, user_code_error
from engine.sandbox.protocol import NO_CALL, Backend, Sandbox, ToolResult
from engine.sandbox.snapshot import Snapshot, diff
from engine.sandbox.tool import Tool, result_of, tools_of

_HOOKS = {
    "reset": ("rows", "seed"),
    "snapshot": ("system",),
    "call": ("system", "tool", "arguments"),
    "close": ("system",),
}
_REQUIRED = ("reset", "snapshot")
_DATA_SUFFIXES = (".sql", ".csv", ".tsv", ".json", ".jsonl")


class _DeclaredTable(Struct, forbid_unknown_fields=True):
    """An entry of TABLES."""

    columns: Annotated[tuple[str, ...], Meta(min_length=1)]
    key: tuple[str, ...] = ()
    defaults: Row = {}
    generated: tuple[str, ...] = ()  # columns that are compared only if a task names them
    references: dict[str, str] = {}  # column to table

    def schema(self) -> TableSchema:
        generated = frozenset(self.generated)
        return TableSchema(self.columns, self.key, storable(self.defaults), generated, self.references, generated)


@dataclass(eq=False, kw_only=True)
class SystemBackend:
    name: str
    path: Path
    hooks: Mapping[str, Callable[..., Any]]
    functions: Mapping[str, Tool]
    local: Mapping[str, Tool]  # the engine's own tools, which never reach the system
    instructions: tuple[str, ...]
    schema: Schema
    ignore: frozenset[str]
    invariants: Sequence[Invariant]
    detours: str
    digest: str
    parts: PinParts
    max_open: int | None
    in_memory: bool = False

    def __post_init__(self) -> None:
        self.tools: Mapping[str, ToolSpec] = {
            name: tool.spec for name, tool in {**self.local, **self.functions}.items()
        }
        self._threads = anyio.CapacityLimiter(math.inf)

    def template(self, rows: Mapping[str, Sequence[Row]]) -> "SystemTemplate":
        return SystemTemplate(self, rows)

    def as_read(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return self.functions[tool].as_read(arguments) if tool in self.functions else arguments

    async def invoke(self, function: Callable[..., Any], /, *values: Any, **named: Any) -> Any:
        """Run the user's function: on the loop if it is async, and otherwise in a thread."""
        if inspect.iscoroutinefunction(function):
            return await function(*values, **named)
        value = await anyio.to_thread.run_sync(lambda: function(*values, **named), limiter=self._threads)
        return await value if inspect.iscoroutine(value) else value

    async def hook(self, name: str, *values: Any) -> Any:
        try:
            return await self.invoke(self.hooks[name], *values)
        except Exception as error:
            raise user_code_error(self.path, sole_error(error)) from error


@dataclass(frozen=True)
class SystemTemplate:
    backend: SystemBackend
    rows: Mapping[str, Sequence[Row]]

    @asynccontextmanager
    async def _system(self, seed: int) -> AsyncIterator[Any]:
        system = await self.backend.hook("reset", deepcopy(self.rows), seed)
        try:
            yield system
        finally:
            if "close" in self.backend.hooks:
                await self.backend.hook("close", system)

    async def open(self, seed: int) -> "SystemSandbox":
        lifetime = Lifetime(self._system(seed))  # so that `close` can leave a task group that `reset` entered
        await lifetime.enter()
        sandbox = SystemSandbox(self.backend, lifetime)
        try:
            await sandbox.start()
        except BaseException:
            await sandbox.close()
            raise
        return sandbox


@dataclass(frozen=True)
class SnapshotState:
    schema: Schema
    snapshot: Snapshot

    def find(self, table: str, /, **where: Any) -> list[Row]:
        return [dict(row) for row in self.snapshot[table] if all(row[name] == where[name] for name in where)]

    def get(self, table: str, key: Any, /) -> Row:
        where = dict(zip(self.schema[table].key, key if isinstance(key, tuple) else (key,), strict=True))
        if rows := self.find(table, **where):
            return rows[0]
        raise LookupError(f"No row of {table} has the key {key!r}.")


class SystemSandbox(Sandbox):
    def __init__(self, backend: SystemBackend, lifetime: Lifetime[Any]) -> None:
        super().__init__(backend.tools)
        self._backend, self._lifetime, self._system = backend, lifetime, lifetime.value
        self._state: Snapshot = {}

    async def start(self) -> None:
        self._first_state = self._state = await self._snapshot()

    def states(self) -> AbstractContextManager[tuple[SnapshotState, SnapshotState]]:
        schema = self._backend.schema
        return nullcontext((SnapshotState(schema, self._first_state), SnapshotState(schema, self._state)))

    async def _run(self, name: str, arguments: dict[str, Any], number: int) -> ToolResult:
        backend = self._backend
        if (tool := backend.functions.get(name)) is None:
            return result_of(backend.local[name].function(None, **backend.local[name].check(arguments)))
        checked = tool.check(arguments)
        try:
            if "call" in backend.hooks:
                value = await backend.invoke(backend.hooks["call"], self._system, tool.function, checked)
            else:
                value = await backend.invoke(tool.function, self._system, **checked)
        except (ToolError, anyio.get_cancelled_exc_class()):
            # Nothing here can undo a call, so whatever a refused or interrupted one wrote is an effect.
            await self._collect(number)
            raise
        await self._collect(number)
        return result_of(value)

    async def read_state(self) -> None:
        async with self._turn:
            await self._collect(NO_CALL)

    async def _collect(self, number: int) -> None:
        before, self._state = self._state, await self._snapshot()
        self.effects += diff(self._backend.schema, before, self._state, number)

    async def _snapshot(self) -> Snapshot:
        where, schema = f"{self._backend.path}: snapshot()", self._backend.schema
        with anyio.CancelScope(shield=True):  # one that was cut short would lose effects
            taken = convert(await self._backend.hook("snapshot", self._system), dict[str, list[Row]], where)
        # `storable` also copies, so a system may hand over the very rows that it goes on to change.
        state: Snapshot = storable(taken)
        if state.keys() != schema.keys():
            raise InputError(
                f"{where} must give the tables in TABLES, but differs in {sorted(state.keys() ^ schema.keys())}."
            )
        for name, rows in state.items():
            if rows != self._state.get(name):
                _check_rows(rows, schema[name], f"{where}: {name}")
        return state

    async def close(self) -> None:
        await self._lifetime.leave()


def _check_rows(rows: Sequence[Row], table: TableSchema, where: str) -> None:
    """Either fault would hide changes from the grader."""
    columns = set(table.columns)
    for row in rows:
        if row.keys() != columns:
            raise InputError(f"{where} must have the columns in TABLES, but differs in {sorted(row.keys() ^ columns)}.")
    if table.key and len({repr([row[column] for column in table.key]) for row in rows}) < len(rows):
        raise InputError(f"{where} has two rows with the same {', '.join(table.key)}. Correct its key in TABLES.")


def load_system(folder: Path, settings: BackendSettings) -> Backend:
    path, code = folder / "system.py", code_digest(folder)
    if settings.is_external:
        raise InputError(f"{folder}: a system.py has no database to hand out. Remove it, or correct backend.toml.")
    module = import_file(path, code)
    functions = tools_of(module)
    if (folder / "tools.py").exists():
        functions |= tools_of(import_file(folder / "tools.py", code))
    if not functions:
        raise InputError(f"{folder} has no function marked @tool. Add one for each action, in tools.py or system.py.")
    documents = read_documents(folder)
    files = (*folder.glob("[!.]*"), *folder.glob("seed/[!.]*"))
    data = {
        str(file.relative_to(folder)): read_text(file, limit=MAX_SQL_BYTES)
        for file in files
        if file.suffix in _DATA_SUFFIXES
    }
    messages = instructions(folder, settings.now)
    return SystemBackend(
        name=folder.name,
        path=path,
        hooks=_hooks(module, path),
        functions=functions,
        local=search_tools(documents),
        instructions=messages,
        schema=_schema(module, path),
        ignore=frozenset(settings.ignore),
        invariants=settings.invariants,
        digest=digest(code, data, messages, documents),
        parts=pin_parts(folder, documents, (each.spec for each in functions.values()), data, settings.now.isoformat()),
        detours=settings.detours,
        max_open=settings.max_open or 1,  # a reset may clear one shared system, so more must be asked for
    )


def _hooks(module: ModuleType, path: Path) -> dict[str, Callable[..., Any]]:
    hooks: dict[str, Any] = {
        name: getattr(module, name, None) for name in _HOOKS if name in _REQUIRED or hasattr(module, name)
    }
    for name, function in hooks.items():
        try:
            inspect.signature(function).bind(*_HOOKS[name])
        except TypeError:
            raise InputError(f"{path} needs a function `{name}({', '.join(_HOOKS[name])})`.") from None
    return hooks


def _schema(module: ModuleType, path: Path) -> Schema:
    if not getattr(module, "TABLES", None):
        raise InputError(f'{path} needs TABLES, such as {{"orders": {{"columns": ["id", "status"], "key": ["id"]}}}}.')
    declared = convert(module.TABLES, dict[str, _DeclaredTable], f"{path}: TABLES")
    for name, table in declared.items():
        named = [(word, table.columns) for word in (*table.key, *table.defaults, *table.generated, *table.references)]
        named += [(parent, tuple(declared)) for parent in table.references.values()]
        for word, known in named:
            if word not in known:
                raise InputError(
                    f'{path}: TABLES: {name} names "{word}", which is not declared. {suggest(word, known)}'
                )
    return {name: table.schema() for name, table in declared.items()}
