"""An existing app, run unchanged in this process: where its code is, and which file stands for the trial's clone."""

import sqlite3
import sys
from contextlib import closing
from contextvars import copy_context
from datetime import datetime
from functools import cache, lru_cache
from os import fsdecode
from pathlib import Path
from typing import Any

from msgspec import Struct

from engine.errors import InputError
from engine.files.text import read_text
from engine.sandbox import frozen_clock
from engine.sandbox.database import Database
from engine.sandbox.dbapi import Connection, rebased
from engine.sandbox.modules import import_file
from engine.sandbox.pages import Clone
from engine.sandbox.running_call import RunningCall, running_call
from engine.sandbox.tool import Tool, parameters_of, tools_of

_databases: set[str] = set()


class App(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The [app] table of backend.toml."""

    path: str | None = None  # the folder that its packages are imported from
    database: str | None = None  # the SQLite file that it opens
    refusals: tuple[str, ...] = ()  # the names of the exception classes with which it turns a request down

    def refuses_with(self, error: BaseException) -> bool:
        return any(kind.__name__ in self.refusals for kind in type(error).__mro__)

    @property
    def file_name(self) -> str | None:
        return self.database and _file_name(self.database)


def app_in(folder: Path) -> App | None:
    """Code that asks for `db.connection` is an app, with no settings of its own."""
    return App() if any("db.connection" in read_text(path) for path in folder.glob("[!.]*.py")) else None


def import_tools(app: App, folder: Path, code: str, scratch: Clone, now: datetime) -> dict[str, Tool]:
    """While its code is imported, an app has the frozen clock and a clone that is then thrown away."""
    with closing(scratch):
        if app.path is not None:
            _add_to_path(folder / app.path, folder)
        if app.file_name:
            _redirect_connect()
            _databases.add(app.file_name)
        frozen_clock.install()
        scratch.connection.execute("begin")
        with RunningCall(scratch, now, app.file_name):
            tools = tools_of(import_file(folder / "tools.py", code), database_optional=True)
    if app.database:
        for each in tools.values():
            _check_first_parameter(each, folder)
    if "sqlalchemy.orm" in sys.modules:
        _keep_sessions_apart()
    return tools


def _check_first_parameter(tool: Tool, folder: Path) -> None:
    """An app's own `db: Session`, or an argument with no type, must not be handed the engine's Database."""
    if tool.takes_database:
        first = parameters_of(tool.function)[0]
        if first.annotation is not Database and (first.name, first.annotation) != ("db", first.empty):
            raise InputError(
                f'{folder / "tools.py"}: the tool {tool.spec.name} would be given a Database as "{first.name}". '
                "Wrap it in a function whose parameters are the agent's to fill, each with a type."
            )


def needs_threads() -> bool:
    """Django refuses to query on an event loop."""
    return "django.db" in sys.modules


def _add_to_path(home: Path, folder: Path) -> None:
    if not home.is_dir():
        raise InputError(f"{folder / 'backend.toml'}: app.path names {home}, which is no folder.")
    if str(home.resolve()) not in sys.path:
        sys.path.insert(0, str(home.resolve()))


@lru_cache(maxsize=64)
def _file_name(database: str) -> str:
    return Path(database.removeprefix("file:").partition("?")[0]).name


@cache
def _redirect_connect() -> None:
    """For the rest of the process, so that not even a stray thread writes to an app's real file."""
    real_connect = sqlite3.connect

    def connect(database: Any, *values: Any, factory: Any = sqlite3.Connection, **options: Any) -> Any:
        if _stands_for_clone(database):
            return rebased(factory, Connection)(database, *values, **options)
        return real_connect(database, *values, factory=factory, **options)

    sqlite3.connect = sqlite3.dbapi2.connect = connect
    _carry_context_into_aiosqlite()


def _stands_for_clone(database: Any) -> bool:
    name, call = _file_name(fsdecode(database)), running_call()
    if call is None:
        return name in _databases and "mode=ro" not in fsdecode(database)  # the engine reads such files itself
    if call.database and name not in (call.database, ":memory:", ""):
        raise RuntimeError(
            f"The app opened {fsdecode(database)}, which all trials would share. In backend.toml, app.database is "
            f'"{call.database}". Correct that, or give the app no other SQLite file.'
        )
    return name == call.database


def _carry_context_into_aiosqlite() -> None:
    """It runs each statement in the connection's own thread, which would belong to no call."""
    import aiosqlite

    connection: Any = aiosqlite.Connection
    execute = connection._execute
    connection._execute = lambda self, *call, **named: execute(self, copy_context().run, *call, **named)


@cache
def _keep_sessions_apart() -> None:
    """A SQLAlchemy session remembers rows, so one that an app keeps must not take them from trial to trial."""
    from sqlalchemy import event
    from sqlalchemy.orm import Session

    def claim(session: Session, *_: Any) -> None:
        call, owner = running_call(), session.info.get("statecheck_call")
        if call is None or owner is call:
            return
        if owner and not owner.ended:
            raise RuntimeError(
                "Two trials are using one SQLAlchemy session at once. Open a session for each call, or set "
                "max_open = 1 in backend.toml."
            )
        session.info["statecheck_call"] = call
        call.cleanups.append(session.close)

    event.listen(Session, "after_transaction_create", claim)
    event.listen(Session, "do_orm_execute", lambda state: claim(state.session))
