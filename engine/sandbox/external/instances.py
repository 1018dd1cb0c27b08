"""A trial's database with the server that runs on it, and the reuse of both."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from engine.errors import InputError
from engine.grading.state import ignored
from engine.sandbox.external.protocol import Connection, DatabaseSource, Rows, ToolServer, TrialDatabase
from engine.sandbox.lifetime import Lifetime
from engine.sandbox.protocol import NO_CALL


@dataclass(frozen=True)
class Instance:
    database: TrialDatabase
    connection: Connection | None


class Instances:
    def __init__(self, source: DatabaseSource, server: ToolServer | None, ignore: frozenset[str]) -> None:
        self._source, self._server, self._ignore = source, server, ignore
        self._idle: list[Lifetime[Instance]] = []

    async def take(self, rows: Rows, seed: int) -> Lifetime[Instance]:
        while self._idle:
            lifetime = self._idle.pop()
            if not lifetime.is_open:  # its event loop has ended
                continue
            try:
                if await _is_as_left(lifetime.value):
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
        if reusable and lifetime.value.connection:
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
                await self._check_untouched(database)
                yield Instance(database, connection)
        finally:
            await database.close()

    async def _check_untouched(self, database: TrialDatabase) -> None:
        for effect in await database.effects(NO_CALL):
            if not all(ignored(self._ignore, effect.table, column) for column in effect.was or effect.row):
                raise InputError(
                    f"The server wrote to {effect.place} as it started, which would count against every agent. "
                    "Put that row in the backend's data, or add its table to ignore."
                )


async def _is_as_left(instance: Instance) -> bool:
    """A server that has written since its last trial could as well write during the next."""
    alive = instance.connection is not None and instance.connection.is_alive
    return alive and not await instance.database.effects(NO_CALL)
