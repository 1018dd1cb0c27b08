"""The dated history of replays: a SQLite file that outlives the runs in it."""

import sqlite3
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import aiosqlite
import msgspec

from engine.errors import InputError

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"stck")
_SCHEMA = """CREATE TABLE replays (
    run TEXT NOT NULL,
    model TEXT NOT NULL,
    set_up TEXT NOT NULL,
    started TEXT NOT NULL,
    dependable TEXT NOT NULL,
    PRIMARY KEY (run, model)
) WITHOUT ROWID"""
_READ = "SELECT run, model, set_up, started, CAST(dependable AS TEXT) FROM replays"


class HistoryEntry(msgspec.Struct):
    """One model's part of a sound run, which messages and the file call a replay."""

    run: str  # the same for a run that is copied, moved, resumed or regraded
    model: str
    set_up: str  # a hash of the pins that must stay the same for replays to add up
    started: Annotated[datetime, msgspec.Meta(tz=True)]
    dependable: frozenset[str]


async def record(path: Path, replays: Sequence[HistoryEntry]) -> list[HistoryEntry]:
    """Add the replays, each in place of any earlier record of it. Gives the whole history, oldest first."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("ab").close()  # a connection that fails to open leaves aiosqlite's thread to outlive the loop
        # Not `connect`, which gives a trial's clone for any file that has the name of an app's database.
        connect = partial(sqlite3.Connection, path.absolute(), timeout=30, isolation_level=None)
        async with aiosqlite.Connection(connect, iter_chunk_size=64) as database:
            await database.execute("BEGIN IMMEDIATE")
            await _prepare(database, path)
            await database.executemany("REPLACE INTO replays VALUES (?, ?, ?, ?, ?)", map(_row, replays))
            history = [_entry(*row) for row in await database.execute_fetchall(_READ)]
            await database.commit()
    except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
        raise InputError(f"{path} can't be used as a history: {error}. Restore it, or name a new file.") from None
    return sorted(history, key=lambda replay: (replay.started, replay.run))


async def _prepare(database: aiosqlite.Connection, path: Path) -> None:
    [(owner, version, tables)] = await database.execute_fetchall(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    )
    if not (owner or tables):
        for statement in _SCHEMA, f"PRAGMA application_id = {_APPLICATION_ID}", f"PRAGMA user_version = {FORMAT}":
            await database.execute(statement)
    elif owner != _APPLICATION_ID:
        raise InputError(f"{path} is some other database, not a history of replays. Name a new file.")
    elif version > FORMAT:
        raise InputError(f"{path} is in format {version}, and this release reads up to {FORMAT}. Upgrade statecheck.")


def _row(replay: HistoryEntry) -> tuple[str, ...]:
    dependable = msgspec.json.encode(sorted(replay.dependable)).decode()
    return replay.run, replay.model, replay.set_up, replay.started.isoformat(), dependable


def _entry(run: str, model: str, set_up: str, started: str, dependable: str) -> HistoryEntry:
    fields = {"run": run, "model": model, "set_up": set_up, "started": started}
    return msgspec.convert(fields | {"dependable": msgspec.json.decode(dependable)}, HistoryEntry)
