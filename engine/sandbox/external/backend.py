"""A backend made of a source of databases, and of tools that reach each trial's database."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from inspect import iscoroutinefunction
from typing import Any

import anyio
import anyio.to_thread

from engine.grading.expectation import Invariant
from engine.records.transcript import ToolSpec
from engine.records.trial import Finding
from engine.sandbox.external.protocol import DatabaseSource, Rows, TrialDatabase
from engine.sandbox.protocol import NO_CALL, Sandbox, State, ToolResult
from engine.sandbox.tool import Tool, result_of


@dataclass(eq=False, kw_only=True)
class ExternalBackend:
    name: str
    instructions: tuple[str, ...]
    source: DatabaseSource
    functions: Mapping[str, Tool]
    share_database: bool
    ignore: frozenset[str]
    invariants: Sequence[Invariant]
    detours: str
    digest: str
    max_open: int | None
    in_memory: bool = False

    def __post_init__(self) -> None:
        self.schema = self.source.schema
        self.tools: Mapping[str, ToolSpec] = {name: tool.spec for name, tool in self.functions.items()}

    def template(self, rows: Rows) -> "ExternalTemplate":
        return ExternalTemplate(self, rows)

    def as_read(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return self.functions[tool].as_read(arguments) if tool in self.functions else arguments


@dataclass(frozen=True)
class ExternalTemplate:
    backend: ExternalBackend
    rows: Rows

    async def open(self, seed: int) -> "ExternalSandbox":
        with anyio.CancelScope(shield=True):  # or else a database could be made and never removed
            database = await self.backend.source.open(self.rows, seed)
        return ExternalSandbox(self.backend, database)


class ExternalSandbox(Sandbox):
    def __init__(self, backend: ExternalBackend, database: TrialDatabase) -> None:
        super().__init__(backend.tools)
        self._backend, self._database = backend, database
        self.address = database.url if backend.share_database else None

    async def _run(self, name: str, arguments: dict[str, Any], number: int) -> ToolResult:
        if self.address:
            await self._collect(NO_CALL)
        try:
            return await self._run_function(self._backend.functions[name], arguments)
        finally:
            await self._collect(number)

    async def _run_function(self, tool: Tool, arguments: dict[str, Any]) -> ToolResult:
        checked = tool.check(arguments)

        def run() -> ToolResult:
            with self._database.transaction() as db:
                return result_of(tool.function(db, **checked))

        if not iscoroutinefunction(tool.function):
            return await anyio.to_thread.run_sync(run)
        with self._database.transaction() as db:
            return result_of(await tool.function(db, **checked))

    async def _collect(self, number: int) -> None:
        with anyio.CancelScope(shield=True):  # what an interrupted call wrote is an effect too
            self.effects += await self._database.effects(number)

    async def read_state(self) -> None:
        async with self._turn:
            await self._collect(NO_CALL)

    async def violations(self, invariants: Sequence[Invariant]) -> list[Finding]:
        async with self._turn:
            return await self._database.violations(invariants)

    def states(self) -> AbstractContextManager[tuple[State, State]]:
        return self._database.states()

    async def close(self) -> None:
        await self._database.close()
