"""A backend made of a source of databases, and of tools that reach each trial's database."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from inspect import iscoroutinefunction
from typing import Any

import anyio
import anyio.to_thread

from engine.grading.expectation import Invariant
from engine.records.transcript import Effect, ToolSpec
from engine.records.trial import Finding
from engine.sandbox.external.protocol import DatabaseSource, Rows, TrialDatabase
from engine.sandbox.protocol import NO_CALL, Backend, Sandbox, State, ToolResult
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


def shares_database(backend: Backend) -> bool:
    """Its agents may write with tools of their own, whose calls the engine never sees."""
    return isinstance(backend, ExternalBackend) and backend.share_database


@dataclass(frozen=True)
class ExternalTemplate:
    backend: ExternalBackend
    rows: Rows

    async def open(self, seed: int) -> "ExternalSandbox":
        with anyio.CancelScope(shield=True):  # or else a database could be made and never removed
            database = await self.backend.source.open(self.rows, seed)
        return ExternalSandbox(self, seed, database)


class ExternalSandbox(Sandbox):
    def __init__(self, template: ExternalTemplate, seed: int, database: TrialDatabase) -> None:
        super().__init__(template.backend.tools)
        self._backend, self._rows, self._seed, self._database = template.backend, template.rows, seed, database
        self.address = database.url if self._backend.share_database else None
        self._restored = False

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
            if not self._restored:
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
        await self._database.close()
