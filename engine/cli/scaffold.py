"""The project that `init` writes: a sample, or two tools and a task fitted to a copy of the user's database."""

import json
import keyword
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from string import Template
from typing import Any

import apsw
from msgspec import Struct

from engine.errors import InputError
from engine.grading.expectation import Schema
from engine.sandbox.folder import BackendSettings, PostgresSettings
from engine.sandbox.layout import quoted, read_layouts
from engine.sandbox.masking import Privacy
from engine.sandbox.shadow import copy_database
from engine.suites.folder import load_folder
from engine.suites.validate import problems

DOMAIN = "app"

_STARTER = Path(__file__).with_name("starter")
_ATTEMPTS = 8
_SERVER_VARIABLE = "STATECHECK_POSTGRES_URL"
_HARMLESS = re.compile("status|state|note|comment|description|title", re.IGNORECASE)


class _Edit(Struct):
    """A change to one field, for the first task to ask for."""

    table: str
    key_column: str
    key: int | str
    column: str
    value: str


def write_sample(project: Path) -> None:
    _render("sample", project, {})


async def write_around_sqlite(project: Path, source: Path, privacy: Privacy) -> list[str]:
    """Gives what the user should know about the copy."""
    copy = _backend_folder(project) / "database.db"
    changes = await copy_database(source, copy, privacy)
    try:
        with closing(apsw.Connection(str(copy), flags=apsw.SQLITE_OPEN_READONLY)) as db:

            def sample(table: str, key: str, column: str) -> list[Any]:
                with suppress(UnicodeDecodeError):
                    return db.execute(_sample_sql(quoted(table), key, column)).fetchall()
                return []

            edits = _edits({name: layout.table for name, layout in read_layouts(db).items()}, sample)
            taken = [str(name) for (name,) in db.execute("select name from sqlite_schema")]
    except apsw.Error as error:
        raise InputError(f"{source} can't be used without its application's extensions: {error}.") from None
    settings = f"foreign_keys = {_literal(changes.foreign_keys)}"
    return changes.notes + await _write_first_task(project, edits, settings, _unused_table(taken))


async def write_around_postgres(project: Path, source_url: str, server_url: str | None, privacy: Privacy) -> list[str]:
    """Gives what the user should know about the copy."""
    from engine.sandbox.postgres import address, shadow, template

    source = address.read_address(source_url, "--from-db")
    server = address.read_address(server_url, "--server") if server_url else source
    backend = _backend_folder(project)
    notes = shadow.copy_database(source, server, backend / "schema.sql", privacy)
    search_path = shadow.read_search_path(source)
    try:
        loaded = template.Template(backend, BackendSettings(postgres=PostgresSettings(search_path=search_path)), server)
    except InputError as error:
        advice = "If a masked value is at fault, leave its table out with --exclude, or mask fewer columns."
        raise InputError(f"The copy of {source} can't be loaded. {error} {advice}") from None
    with closing(loaded.server), loaded.address.connect() as db:

        def sample(table: str, key: str, column: str) -> list[Any]:
            described = loaded.structure.tables[table]
            if described.columns[column].category not in "SE":  # strings and enums
                return []
            rows = loaded.structure.values.cursor(db).execute(_sample_sql(described.sql, key, column))
            return [(row[key], row[column]) for row in rows]

        edits = _edits(loaded.schema, sample)
    settings = (
        f"\n[postgres]\nurl = {_literal(str(server))}  # the server on which each trial gets a database\n"
        f'url_env = "{_SERVER_VARIABLE}"  # when set, its URL is used instead, and may hold a password\n'
        f"search_path = [{', '.join(map(_literal, search_path))}]"
    )
    with _variable(_SERVER_VARIABLE, server.url):
        notes += await _write_first_task(project, edits, settings, _unused_table(loaded.schema), schema="public.")
    notes.append(f"Trials will make and drop databases of their own at {server}. backend.toml can name another server.")
    if server.password:
        notes.append(f"The password is in no file. Set PGPASSWORD, or put the whole URL in {_SERVER_VARIABLE}.")
    return notes


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before


def _backend_folder(project: Path) -> Path:
    folder = project / "backends" / DOMAIN
    folder.mkdir(parents=True, exist_ok=True)
    return folder


async def _write_first_task(
    project: Path, edits: list[_Edit], settings: str, table: str, schema: str = ""
) -> list[str]:
    """Triggers and constraints can defeat any edit, so each is tried. Failing all, `table` is added."""
    for edit in edits:
        _fill(project, edit, settings)
        with suppress(InputError):
            if not await problems(load_folder(project).cases[0]):
                return []
    with (_backend_folder(project) / "schema.sql").open("a", encoding="utf-8") as file:
        file.write(f"create table {schema}{table} (id integer primary key, note text);\n")
        file.write(f"insert into {schema}{table} values (1, 'Call back');\n")
    _fill(project, _Edit(table, "id", 1, "note", "Done"), settings)
    load_folder(project)  # if the copy itself is at fault, say so now
    return [f"No table suited a first task, so schema.sql adds {table}. Remove it when you have tasks."]


def _unused_table(names: Iterable[str]) -> str:
    taken = {name.lower() for name in names}
    return next(name for number in count() if (name := f"example_notes{number or ''}") not in taken)


def _sample_sql(table_sql: str, key: str, column: str) -> str:
    return f"select {quoted(key)}, {quoted(column)} from {table_sql} limit 100"


def _edits(schema: Schema, sample: Callable[[str, str, str], list[Any]]) -> list[_Edit]:
    """`sample` gives some keys of a table, each with the value of a column."""
    fields = [
        (name, table.key[0], column)
        for name, table in schema.items()
        if len(table.key) == 1
        for column in table.columns
        if column not in {*table.key, *table.generated, *table.references}
    ]
    edits: list[_Edit] = []
    for name, key_column, column in sorted(fields, key=lambda field: not _HARMLESS.search(field[2])):
        rows = [
            (key, value)
            for key, value in sample(name, key_column, column)
            if isinstance(key, int | str) and isinstance(value, str) and 1 <= len(value) <= 60
        ]
        if rows:
            key, present = rows[0]
            # Another row's value gets past a CHECK, and a new one past UNIQUE.
            others = [value for _, value in rows if value != present]
            edits += [_Edit(name, key_column, key, column, value) for value in (*others[:1], "checked")]
        if len(edits) >= _ATTEMPTS:
            break
    return edits


def _fill(project: Path, edit: _Edit, settings: str) -> None:
    plain = edit.column.isascii() and edit.column.isidentifier() and not keyword.iskeyword(edit.column)
    request = f'In {edit.table}, set {edit.column} to "{edit.value}" where {edit.key_column} is {edit.key}.'
    values = {name: _literal(getattr(edit, name)) for name in edit.__struct_fields__} | {
        "request": _literal(request),
        "now": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:00Z}",
        "settings": settings,
        "table_word": _word(edit.table, "records"),
        "column_word": _word(edit.column, "field"),
        "key_type": type(edit.key).__name__,
        "assignment": f"{edit.column}=value" if plain else f"**{{{_literal(edit.column)}: value}}",
    }
    _render("copied", project, values)


def _render(kind: str, project: Path, values: dict[str, str]) -> None:
    templates = {path.relative_to(_STARTER / kind): path for path in (_STARTER / kind).rglob("*.in")}
    templates[Path("campaign.toml.in")] = _STARTER / "campaign.toml.in"
    for name, template in templates.items():
        path = project / name.with_suffix("")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template(template.read_text(encoding="utf-8")).substitute(values), encoding="utf-8")


def _literal(value: int | str) -> str:
    """JSON spells text and whole numbers as both TOML and Python do."""
    return json.dumps(value, ensure_ascii=False)


def _word(name: str, fallback: str) -> str:
    return "_".join(re.findall("[a-z0-9]+", name.lower()))[:50] or fallback
