"""Making and dropping databases, on a server that other runs and other applications may be using.

A database's name says which `Server` made it, and ends in a checksum, so no name is one of ours by chance. That maker
is alive for as long as its connection shows in pg_stat_activity.

After a kill, the next run drops the databases that no live run or client is using. An open trial takes two connections.
If the server goes down, the run stops and can be resumed. If it only stops answering, the run waits.
"""

import re
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count

import psycopg

from engine.errors import InputError
from engine.records.values import digest
from engine.sandbox.layout import quoted
from engine.sandbox.postgres.address import Address, Connection, reason
from engine.sandbox.postgres.clock import SCHEMA

SPELLING = (
    "set timezone = 'UTC'",
    "set datestyle = 'ISO, MDY'",
    "set intervalstyle = 'postgres'",
    "set extra_float_digits = 1",
    "set bytea_output = 'hex'",
)
"""The settings on which the text of a value depends."""

_OLDEST_VERSION = 13
_NAME = re.compile(r"(?P<stem>(?P<maker>statecheck_[0-9a-f]{16})_\d+)_(?P<checksum>[0-9a-f]{16})")
_OWNED = "select datname from pg_database where pg_get_userbyid(datdba) = current_user"


class Server:
    def __init__(self, address: Address, search_path: Sequence[str] = ()) -> None:
        self._address = address
        self._search_path = ", ".join(map(quoted, [*search_path, SCHEMA, "pg_catalog"]))  # our now() comes first
        self._maker = f"statecheck_{secrets.token_hex(8)}"
        self._numbers = count()
        self._lock = threading.RLock()
        self._is_closed = False
        self._connection = self._connect()
        self._address = address.as_used_by(self._connection)
        self._drop_abandoned()

    def create(self, template: Address | None = None) -> Address:
        """A copy of the template, or an empty database."""
        stem = f"{self._maker}_{next(self._numbers)}"
        return self._create(f"{stem}_{digest(stem)}", template)

    def recreate(self, database: Address, template: Address) -> None:
        self.drop(database)
        self._create(database.parameters["dbname"], template)

    @contextmanager
    def connected_to(self, template: Address) -> Iterator[Connection]:
        """No copy can be made of a database while anyone is connected to it."""
        with self._lock, template.connect() as connection:
            yield connection

    def drop(self, database: Address) -> None:
        self._execute(f"drop database if exists {database.parameters['dbname']} with (force)")

    def close(self) -> None:
        """Drop all that this made. If the server is out of reach, the next run does."""
        if self._is_closed:
            return
        self._is_closed = True
        with suppress(psycopg.OperationalError, InputError):
            for name, maker in self._databases().items():
                if maker == self._maker:
                    self.drop(self._address.at(name))
            self._drop_abandoned()  # by a worker that was killed, for example
        self._connection.close()

    def _create(self, name: str, template: Address | None) -> Address:
        origin = template.parameters["dbname"] if template else "template0 encoding 'UTF8'"
        try:
            self._execute(f"create database {name} template {origin}")
        except psycopg.OperationalError as error:
            raise InputError(f"{self._address} can't make a database: {reason(error)}.") from None
        except psycopg.Error as error:
            raise InputError(
                f"{self._address} can't make a database: {reason(error)}. "
                "Trials need a test server, and a role that has CREATEDB."
            ) from None
        settings = (*SPELLING, f"set search_path = {self._search_path}", "set synchronous_commit = off")
        self._execute(";".join(f"alter database {name} {setting}" for setting in settings))
        return self._address.at(name)

    def _connect(self) -> Connection:
        connection = self._address.connect()
        if connection.info.server_version < _OLDEST_VERSION * 10_000:
            connection.close()
            raise InputError(f"{self._address} is too old. Trials need PostgreSQL {_OLDEST_VERSION} or later.")
        connection.execute(f"set application_name = {self._maker}")
        connection.execute(
            "select set_config(name, '0', false) from pg_settings"
            " where name in ('idle_session_timeout', 'statement_timeout')"
        )
        return connection

    def _execute(self, sql: str) -> psycopg.Cursor[tuple[object, ...]]:
        with self._lock:
            if self._connection.closed:
                self._connection = self._connect()
            return self._connection.execute(sql)

    def _databases(self) -> dict[str, str]:
        """The maker of each database that any run has made under this role."""
        names = (_NAME.fullmatch(str(name)) for (name,) in self._execute(_OWNED))
        return {name[0]: name["maker"] for name in names if name and name["checksum"] == digest(name["stem"])}

    def _drop_abandoned(self) -> None:
        # In this order: a maker is connected before any database of its own can be listed.
        databases = self._databases()
        sessions = self._execute("select application_name, datname from pg_stat_activity").fetchall()
        alive, in_use = {application for application, _ in sessions}, {database for _, database in sessions}
        for name, maker in databases.items():
            if maker not in alive and name not in in_use:
                with suppress(psycopg.errors.ObjectInUse):
                    self._execute(f"drop database if exists {name}")
