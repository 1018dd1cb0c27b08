"""A PostgreSQL backend's data, as the engine asks for it."""

import os
from pathlib import Path

from anyio.to_thread import run_sync

from engine.errors import InputError
from engine.grading.expectation import Invariant, Schema
from engine.sandbox.external.protocol import Rows
from engine.sandbox.folder import BackendSettings, PostgresSettings
from engine.sandbox.postgres import invariants
from engine.sandbox.postgres.address import Address, read_address
from engine.sandbox.postgres.template import Template
from engine.sandbox.postgres.trial import PostgresTrial


class PostgresSource:
    def __init__(self, folder: Path, settings: BackendSettings) -> None:
        assert settings.postgres is not None
        where = f"{folder / 'backend.toml'}: postgres"
        if not settings.foreign_keys:
            raise InputError(
                f"{where} always enforces foreign keys. Remove foreign_keys, and those keys in schema.sql."
            )
        self._template = Template(folder, settings, _server_address(settings.postgres, where))
        self.schema: Schema = self._template.schema
        self.digest = self.system_digest = self._template.digest

    async def open(self, rows: Rows, seed: int) -> PostgresTrial:
        return await run_sync(PostgresTrial, self._template, rows, seed)

    def check_invariant(self, invariant: Invariant, where: str) -> None:
        template = self._template
        with template.server.connected_to(template.address) as connection:
            invariants.check(connection, template.structure.values, invariant, where)


def _server_address(settings: PostgresSettings, where: str) -> Address:
    written = None if settings.url is None else read_address(settings.url, f"{where}.url")
    if written and written.password:
        raise InputError(f"{where}.url holds a password. Take it out, and set PGPASSWORD, or use url_env.")
    if settings.url_env and os.environ.get(settings.url_env):
        return read_address(os.environ[settings.url_env], f"The variable {settings.url_env}")
    if written is None:
        raise InputError(f"{where} names no server. Set url, or set the variable that url_env names.")
    return written
