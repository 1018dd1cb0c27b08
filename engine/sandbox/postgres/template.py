"""The database that a backend's folder fills, and from which each trial's is copied."""

import weakref
from pathlib import Path

import psycopg

from engine.errors import InputError
from engine.files.seeds import read_rows
from engine.files.text import read_text
from engine.grading.expectation import TableSchema
from engine.records.transcript import Row
from engine.records.values import digest, storable
from engine.sandbox.folder import BackendSettings, id_prefixes
from engine.sandbox.image import MAX_SQL_BYTES, seed_files
from engine.sandbox.postgres import clock
from engine.sandbox.postgres.address import Address, Connection
from engine.sandbox.postgres.catalog import (
    Column,
    Table,
    read_sequences,
    read_tables,
    sequence_positions,
    view_refreshes,
)
from engine.sandbox.postgres.changes import install_triggers
from engine.sandbox.postgres.connection import CallConnection
from engine.sandbox.postgres.database import Structure
from engine.sandbox.postgres.rows import add_rows
from engine.sandbox.postgres.script import run_script
from engine.sandbox.postgres.server import Server
from engine.sandbox.postgres.values import Values

_UNKNOWN = object()


class Template:
    def __init__(self, folder: Path, settings: BackendSettings, address: Address) -> None:
        assert settings.postgres is not None
        path = folder / "schema.sql"
        if not path.exists():
            raise InputError(f"{folder} has no schema.sql. Write one, or use `statecheck init --from-db URL`.")
        script = read_text(path, limit=MAX_SQL_BYTES)
        self.server = Server(address, settings.postgres.search_path)
        weakref.finalize(self, self.server.close)
        self.address = self.server.create()
        with self.address.connect() as connection:  # not used again, since a script may change its settings
            connection.execute(clock.definitions(settings.now))
            run_script(connection, script, str(path))
        with self.address.connect() as connection:
            tables = read_tables(connection)
            if not tables:
                raise InputError(f"{path} makes no tables.")
            text_keyed = [name for name, table in tables.items() if _has_text_key(table)]
            prefixes = id_prefixes(text_keyed, settings.ids, folder)
            self.structure = Structure(tables, Values(connection), prefixes, settings.now)
            self.schema = {name: self._schema(connection, table) for name, table in tables.items()}
            seeds = self._seed(folder / "seed", settings)
            install_triggers(connection, tables.values())
            connection.execute("; ".join(f"analyze {table.sql}" for table in tables.values()))
            # What puts back the state that no trigger logs.
            self.reset_sql = view_refreshes(connection) + sequence_positions(connection, read_sequences(connection))
            connection.execute(self.reset_sql)
        self.digest = digest(script, seeds, settings.ids, settings.postgres.search_path)

    def _schema(self, connection: Connection, table: Table) -> TableSchema:
        columns = table.columns.values()
        references = {column: parent for column, parent, _ in table.links}
        computed = frozenset(column.name for column in columns if column.computed)
        volatile = {column.name for column in columns if column.volatile}
        surrogate = set(table.key) - references.keys() if len(table.key) == 1 else set()
        fixed = [column for column in columns if column.default and not column.volatile]
        defaults = {column.name: self._default(connection, column) for column in fixed}
        unknown = {name for name, value in defaults.items() if value is _UNKNOWN}
        known = {name: value for name, value in defaults.items() if name not in unknown}
        generated = computed | volatile | surrogate | unknown
        return TableSchema(tuple(table.columns), table.key, known, generated, references, computed)

    def _default(self, connection: Connection, column: Column) -> object:
        try:
            rows = self.structure.values.cursor(connection).execute(f"select ({column.default})::{column.type} as v")
        except (psycopg.DataError, psycopg.ProgrammingError):  # it reads a setting of the app's session, for example
            return _UNKNOWN
        return storable(rows.fetchall()[0]["v"])

    def _seed(self, folder: Path, settings: BackendSettings) -> dict[str, list[Row]]:
        tables, seeds = self.structure.tables, {}
        for name, path in seed_files(folder, tables).items():
            # The cells of arrays and ranges are no numbers or dates, whatever their types are called.
            types = {c.name: c.base_type if c.category in "BDN" else "text" for c in tables[name].writable}
            seeds[name] = read_rows(path, types, settings.seed)
        if seeds:
            connection = CallConnection.to(self.address, seed=0)
            try:
                add_rows(connection, self.structure, seeds, "seed/{}")
            finally:
                connection.disconnect()
        return seeds


def _has_text_key(table: Table) -> bool:
    """Whether nothing else would fill its key."""
    if len(table.key) != 1 or any(column in table.key for column, _, _ in table.links):
        return False
    key = table.columns[table.key[0]]
    return key.category == "S" and key.default is None and not key.computed
