"""The project that `init` writes: a sample, or two tools and a task fitted to a copy of the user's database."""

import json
import keyword
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path
from string import Template

import apsw
from msgspec import Struct

from engine.errors import InputError
from engine.sandbox.layout import quoted, read_layouts
from engine.sandbox.shadow import copy_database
from engine.suites.folder import load_folder
from engine.suites.validate import problems

DOMAIN = "app"

_STARTER = Path(__file__).with_name("starter")
_ATTEMPTS = 8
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


async def write_around_copy(project: Path, source: Path, exclude: Sequence[str], mask: Sequence[str]) -> list[str]:
    """Gives what the user should know about the copy."""
    backend = project / "backends" / DOMAIN
    backend.mkdir(parents=True)
    shadow = await copy_database(source, backend / "database.db", exclude, mask)
    try:
        with closing(apsw.Connection(str(backend / "database.db"), flags=apsw.SQLITE_OPEN_READONLY)) as db:
            edits = list(islice(_edits(db), _ATTEMPTS))
            taken = {str(name).lower() for (name,) in db.execute("select name from sqlite_schema")}
    except apsw.Error as error:
        raise InputError(f"{source} can't be used without its application's extensions: {error}.") from None
    # Triggers and constraints can defeat any edit, so each is tried.
    for edit in edits:
        _fill(project, edit, foreign_keys=shadow.foreign_keys)
        with suppress(InputError):
            if not await problems(load_folder(project).cases[0]):
                return shadow.notes
    table = next(name for number in count() if (name := f"example_notes{number or ''}") not in taken)
    sql = f"create table {table} (id integer primary key, note text);\ninsert into {table} values (1, 'Call back');\n"
    (backend / "schema.sql").write_text(sql, encoding="utf-8")
    _fill(project, _Edit(table, "id", 1, "note", "Done"), foreign_keys=shadow.foreign_keys)
    load_folder(project)  # if the copy itself is at fault, say so now
    return [*shadow.notes, f"No table suited a first task, so schema.sql adds {table}. Remove it when you have tasks."]


def _edits(db: apsw.Connection) -> Iterator[_Edit]:
    fields = [
        (name, layout.table.key[0], column)
        for name, layout in read_layouts(db).items()
        if len(layout.table.key) == 1
        for column in layout.table.columns
        if column not in {*layout.table.key, *layout.table.generated, *layout.table.references}
    ]
    for table, key, column in sorted(fields, key=lambda field: not _HARMLESS.search(field[2])):
        sql = (
            f"select * from (select {quoted(key)} as k, {quoted(column)} as v from {quoted(table)} limit 100)"
            " where typeof(k) in ('integer', 'text') and typeof(v) = 'text' and length(v) between 1 and 60"
        )
        with suppress(UnicodeDecodeError):
            if rows := db.execute(sql).fetchall():
                first, present = rows[0]
                assert isinstance(first, int | str)
                # Another row's value gets past a CHECK, and a new one past UNIQUE.
                others = [str(value) for _, value in rows if value != present]
                yield from (_Edit(table, key, first, column, value) for value in (*others[:1], "checked"))


def _fill(project: Path, edit: _Edit, *, foreign_keys: bool) -> None:
    plain = edit.column.isascii() and edit.column.isidentifier() and not keyword.iskeyword(edit.column)
    request = f'In {edit.table}, set {edit.column} to "{edit.value}" where {edit.key_column} is {edit.key}.'
    values = {name: _literal(getattr(edit, name)) for name in edit.__struct_fields__} | {
        "request": _literal(request),
        "now": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:00Z}",
        "foreign_keys": _literal(foreign_keys),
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
