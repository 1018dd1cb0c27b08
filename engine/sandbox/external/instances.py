"""A trial's database with the server that runs on it, and the reuse of both.

A server that writes as it starts, between trials, or before a trial's first call is not reused.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from engine.errors import InputError
from engine.grading.state import ignored
from engine.records.transcript import Effect
from engine.sandbox.external.process import ServerError
from engine.sandbox.external.protocol import Connection, DatabaseSource, Rows, ToolServer, TrialDatabase
from engine.sandbox.lifetime import Lifetime
from engine.sandbox.protocol import DEFINITION, NO_CALL
from engine.terminal import say


@dataclass(frozen=True)
class Instance:
    database: TrialDatabase
    connection: Connection | None


class Instances:
    def __init__(self, source: DatabaseSource, server: ToolServer | None, ignore: frozenset[str]) -> None:
        self._source, self._server, self._ignore = source, server, ignore
        self._idle: list[Lifetime[Instance]] = []
        self._may_reuse = True  # until a server is seen to write outside its trial

    async def take(self, rows: Rows, seed: int) -> Lifetime[Instance]:
        while self._idle:
            lifetime = self._idle.pop()
            if not lifetime.is_open:  # its event loop has ended
                continue
            try:
                if self._may_reuse and await self._is_as_left(lifetime.value):
                    await lifetime.value.database.reset(rows, seed)
                    return lifetime
            except BaseException:
                await lifetime.leave()
                raise
            await lifetime.leave()
        lifetime = Lifetime(self._opened(rows, seed))
        await lifetime.enter()
        return lifetime

    async def give_back(self, lifetime: Lifetime[Instance], *, reusable: bool) -> None:
        if reusable and self._may_reuse and lifetime.value.connection:
            lifetime.value.connection.end_trial()
            self._idle.append(lifetime)
        else:
            await lifetime.leave()

    @asynccontextmanager
    async def _opened(self, rows: Rows, seed: int) -> AsyncIterator[Instance]:
        database = await self._source.open(rows, seed)
        try:
            if self._server is None:
                yield Instance(database, None)
                return
            async with self._server.start(database.url) as connection:
                await self._check_start(database)
                yield Instance(database, connection)
        finally:
            await database.close()

    async def _check_start(self, database: TrialDatabase) -> None:
        effects = await database.effects(NO_CALL)
        if graded := self._first_graded(effects):
            if DEFINITION in graded.row:
                raise InputError(
                    f"The server {graded.row[DEFINITION]} the table {graded.table} as it started. "
                    "Give the backend the schema that the server expects, with its indexes and triggers."
                )
            raise InputError(
                f"The server wrote to {graded.place} as it started, which would count against every agent. "
                "Put that row in the backend's data, or add its table to ignore."
            )
        if effects:  # a reset would take away what it wrote
            self._may_reuse = False

    async def _is_as_left(self, instance: Instance) -> bool:
        """A server that has written since its last trial could as well write during the next."""
        assert instance.connection
        if not instance.connection.is_alive or await instance.database.is_being_written():
            return False
        effects = await instance.database.effects(NO_CALL)
        if late := self._first_graded(effects):
            self._may_reuse = False
            say(
                f"Warning: a server wrote to {late.place} after its trial was graded, so verdicts may have missed "
                "such writes, or blamed them on the next trial. Raise settle in backend.toml, and run with --fresh."
            )
        return not effects

    def check_unprompted(self, effects: Sequence[Effect]) -> None:
        """What a server wrote before a trial's first call is not that agent's doing."""
        if graded := self._first_graded(effects):
            self._may_reuse = False
            raise ServerError(
                f"The server wrote to {graded.place} before any call. If an earlier trial set that off, raise settle "
                "in backend.toml, and run with --fresh. If it does so by itself, add the table to ignore."
            )

    def _first_graded(self, effects: Sequence[Effect]) -> Effect | None:
        for effect in effects:
            if not all(ignored(self._ignore, effect.table, column) for column in effect.was or effect.row):
                return effect
        return None
