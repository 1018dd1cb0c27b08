"""Opening an app's SQLite file gives the trial's clone."""

import gc
import sqlite3
import sys
from contextlib import suppress
from contextvars import copy_context
from functools import cache, lru_cache
from os import fsdecode
from pathlib import Path
from types import ModuleType
from typing import Any

from engine.errors import InputError
from engine.sandbox.dbapi import Connection, rebased
from engine.sandbox.running_call import running_call

_redirected: set[str] = set()


@lru_cache(maxsize=64)
def file_name(database: str) -> str:
    return Path(database.removeprefix("file:").partition("?")[0]).name


def redirect(name: str | None) -> None:
    """For the rest of the process, so that not even a stray thread writes to the real file.

    An app that names no file may open none for writing.
    """
    _replace_connect()
    if name is None or name in _redirected:
        return
    for path in _open_files():
        if file_name(path) == name:
            raise InputError(
                f"{path} is already open in this process, so trials could write to it. Import the app after the "
                "campaign is loaded, or close its connections first."
            )
    _carry_context_into_aiosqlite()
    _redirected.add(name)


def _open_files() -> list[str]:
    paths = []
    for each in gc.get_objects():
        if issubclass(type(each), sqlite3.Connection):
            with suppress(sqlite3.Error):  # it is closed, or is another thread's, or is one of ours
                cursor = sqlite3.Connection.cursor(each)
                cursor.row_factory = None
                paths += [path for _, _, path in cursor.execute("pragma database_list")]
    return paths


@cache
def _replace_connect() -> None:
    real_connect = sqlite3.connect

    def connect(database: Any, *values: Any, factory: Any = sqlite3.Connection, **options: Any) -> Any:
        if _stands_for_clone(fsdecode(database)):
            return rebased(factory, Connection)(database, *values, **options)
        return real_connect(database, *values, factory=factory, **options)

    # In sqlite3 itself, and wherever `from sqlite3 import connect` has already run.
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and vars(module).get("connect") is real_connect:
            vars(module)["connect"] = connect


def _stands_for_clone(database: str) -> bool:
    name, call = file_name(database), running_call()
    if call is None:
        return name in _redirected and "mode=ro" not in database  # the engine reads such files itself
    if name == call.database:
        return True
    if name in (":memory:", "") or (not call.database and "mode=ro" in database):
        return False
    setting = f'"{call.database}"' if call.database else "not set"
    raise call.fail(
        f"The app opened {database}, which all trials would share. In backend.toml, app.database is {setting}. "
        "Correct that, or, if this is a queue or a cache, set the app to keep it in memory."
    )


@cache
def _carry_context_into_aiosqlite() -> None:
    """It runs each statement in the connection's own thread, which would belong to no call."""
    import aiosqlite

    connection: Any = aiosqlite.Connection
    execute = connection._execute
    connection._execute = lambda self, *call, **named: execute(self, copy_context().run, *call, **named)
