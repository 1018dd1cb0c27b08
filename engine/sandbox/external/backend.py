"""A backend made of a source of databases, and of tools that reach each trial's database.

After an answer, a server has `settle` seconds to write, and two more to end an open transaction. `regrade` rebuilds the
state from the stored effects, and makes no calls, even with --verify.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread

from engine.errors import ToolError
from engine.grading.expectation import Invariant
from engine.records.transcript import Effect, ToolSpec
from engine.records.trial import Finding
from engine.sandbox.external.instances import Instance, Instances
from engine.sandbox.external.protocol import DatabaseSource, Rows
from engine.sandbox.guidance import PinParts
from engine.sandbox.lifetime import Lifetime
from engine.sandbox.protocol import NO_CALL, Sandbox, State, ToolResult
from engine.sandbox.tool import Tool, result_of

_POLL_SECONDS = 0.01
_COMMIT_SECONDS = 2.0  # for which a transaction is awaited, since a server may never end one


@dataclass(eq=False, kw_only=True)
class ExternalBackend:
    name: str
    instructions: tuple[str, ...]
    source: DatabaseSource
    instances: Instances
    functions: Mapping[str, Tool]
    imported: Mapping[str, ToolSpec]  # the server's tools
    entry_points: Sequence[Path]  # of the server's code, which is pinned with what they import
    reuse: bool
    settle_seconds: float
    share_database: bool
    ignore: frozenset[str]
    invariants: Sequence[Invariant]
    detours: str
    digest: str
    parts: PinParts
    max_open: int | None
    in_memory: bool = False

    def __post_init__(self) -> None:
        self.schema = self.source.schema
        self.tools: Mapping[str, ToolSpec] = {name: tool.spec for name, tool in self.functions.items()} | {
            **self.imported
        }

    def template(self, rows: Rows) -> "ExternalTemplate":
        return ExternalTemplate(self, rows)

    def as_read(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if tool in self.imported:
            schemas = self.imported[tool].parameters["properties"].items()
            return {name: s["default"] for name, s in schemas if isinstance(s, dict) and "default" in s} | arguments
        return self.functions[tool].as_read(arguments) if tool in self.functions else arguments


@dataclass(frozen=True)
class ExternalTemplate:
    backend: ExternalBackend
    rows: Rows

    async def open(self, seed: int) -> "ExternalSandbox":
        return ExternalSandbox(self, seed, await self.backend.instances.take(self.rows, seed))


class ExternalSandbox(Sandbox):
    def __init__(self, template: ExternalTemplate, seed: int, lifetime: Lifetime[Instance]) -> None:
        super().__init__(template.backend.tools)
        self._backend, self._rows, self._seed = template.backend, template.rows, seed
        self._lifetime, self._database = lifetime, lifetime.value.database
        self.address = self._database.url if self._backend.share_database else None
        self._reusable = self._backend.reuse and not self.address  # an agent may still be connected
        self._settled_at = -math.inf  # when the server must have done all that the last call set off
        self._restored = self._closed = False
        # Until the first call, an agent with no address can't have caused a write.
        self._only_server_writes = bool(lifetime.value.connection) and not self.address

    async def _run(self, name: str, arguments: dict[str, Any], number: int) -> ToolResult:
        if self.address or self._only_server_writes:
            await self._collect(NO_CALL)
        self._only_server_writes = False
        try:
            if name in self._backend.functions:
                return await self._run_function(self._backend.functions[name], arguments)
            return await self._run_imported(name, arguments, number)
        finally:
            await self._collect(number)

    async def _run_imported(self, name: str, arguments: dict[str, Any], number: int) -> ToolResult:
        assert self._lifetime.value.connection
        try:
            result = await self._lifetime.value.connection.call(name, arguments)
        except ToolError:
            raise
        except BaseException:
            self._reusable = False  # it may still be at work
            raise
        self._settled_at = anyio.current_time() + self._backend.settle_seconds
        if self.tools[name].writes and not result.error:  # some apps answer first, and then commit
            while not await self._collect(number) and await self._may_still_write():
                await anyio.sleep(_POLL_SECONDS)
        return result

    async def _may_still_write(self) -> bool:
        """Whether the server has yet to settle, or is about to commit."""
        overdue = anyio.current_time() - self._settled_at
        return overdue < 0 or (overdue < _COMMIT_SECONDS and await self._database.is_being_written())

    async def _run_function(self, tool: Tool, arguments: dict[str, Any]) -> ToolResult:
        checked = tool.check(arguments)

        def invoke(db: Any) -> Any:
            return tool.function(db, **checked) if tool.takes_database else tool.function(**checked)

        def run() -> ToolResult:
            with self._database.transaction() as db:
                return result_of(invoke(db))

        if not iscoroutinefunction(tool.function):
            return await anyio.to_thread.run_sync(run)
        with self._database.transaction() as db:
            return result_of(await invoke(db))

    async def _collect(self, number: int) -> bool:
        """Whether anything has changed."""
        with anyio.CancelScope(shield=True):  # what an interrupted call wrote is an effect too
            found = await self._database.effects(number)
        if self._only_server_writes:
            self._backend.instances.check_unprompted(found)
        self.effects += found
        return bool(found)

    async def read_state(self) -> None:
        async with self._turn:
            if not self._restored:
                while await self._may_still_write():
                    await anyio.sleep(_POLL_SECONDS)
                await self._collect(NO_CALL)

    async def restore(self, effects: Sequence[Effect]) -> bool:
        await self._database.restore(effects)
        self.effects, self._restored = list(effects), True
        return True

    async def start_over(self) -> None:
        async with self._turn:
            await self._database.reset(self._rows, self._seed)
            self.effects = []
            self._answered.clear()

    async def violations(self, invariants: Sequence[Invariant]) -> list[Finding]:
        async with self._turn:
            return await self._database.violations(invariants)

    def states(self) -> AbstractContextManager[tuple[State, State]]:
        return self._database.states()

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            settled = anyio.current_time() >= self._settled_at
            await self._backend.instances.give_back(self._lifetime, reusable=self._reusable and settled)
