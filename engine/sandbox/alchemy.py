"""What an app that is written on SQLAlchemy needs beyond a connection. Only such an app has this imported."""

import sqlite3
import sys
from functools import cache
from typing import Any

import aiosqlite
from sqlalchemy import Engine, NullPool, Pool, create_engine, event
from sqlalchemy.orm import InstanceState, Session

from engine.sandbox.dbapi import Connection
from engine.sandbox.running_call import running_call


@cache
def keep_trials_apart() -> None:
    event.listen(Session, "after_transaction_create", _claim)
    event.listen(Session, "do_orm_execute", lambda state: _claim(state.session))
    event.listen(Pool, "checkout", _refuse_other_databases)


def _claim(session: Session, *_: Any) -> None:
    """A session remembers rows, so one that an app keeps must not take them from trial to trial."""
    call, owner = running_call(), session.info.get("statecheck_call")
    if call is None or owner is call:
        return
    if owner and not owner.ended:
        raise call.fail(
            "Two trials are using one SQLAlchemy session at once. Open a session for each call, or set "
            "max_open = 1 in backend.toml."
        )
    session.info["statecheck_call"] = call
    if outer := _async_session(session):
        call.async_cleanups.append(outer.close)
    else:
        call.cleanups.append(session.close)


def _async_session(session: Session) -> Any:
    module = sys.modules.get("sqlalchemy.ext.asyncio")  # which needs greenlet, and so can't always be imported
    return module and module.async_session(session)


def _refuse_other_databases(_: object, record: Any, *__: Any) -> None:
    call, driver = running_call(), record.driver_connection
    if call and call.database and not isinstance(driver, sqlite3.Connection | aiosqlite.Connection):
        raise call.fail(
            f"The app connected through {type(driver).__module__} to a database that is not the trial's clone. "
            f"Set its URL to sqlite:///{call.database}."
        )


def columns_of(instance: Any) -> dict[str, Any]:
    """A commit expires an object's values. If its own session can't load them again, they are read from the clone."""
    state: InstanceState[Any] = instance._sa_instance_state
    names = state.mapper.column_attrs.keys()
    unloaded = state.unloaded.intersection(names)
    loads_itself = state.session is not None and not _async_session(state.session)
    if not unloaded or loads_itself or not state.has_identity or not running_call():
        return {name: getattr(instance, name) for name in names}
    with Session(_clone_engine()) as session:
        stored = session.get(type(instance), state.identity)
        return {name: getattr(stored, name, None) if name in unloaded else state.dict[name] for name in names}


@cache
def _clone_engine() -> Engine:
    return create_engine("sqlite://", creator=Connection, poolclass=NullPool)
