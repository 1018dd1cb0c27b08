"""A shadow copy of a user's PostgreSQL database, as a file of SQL.

The source is only read. Rows are masked on their way to the file, so no private one reaches the test server, which is
given the schema alone, to work out what depends on an excluded table.

Owners, grants, comments, event triggers and foreign tables are left out, as is any extension or view that the test
server refuses. A stored tsvector in a masked row is emptied.
"""

import re
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, TextIO

import psycopg

from engine.errors import InputError
from engine.sandbox.image import MAX_SQL_BYTES
from engine.sandbox.layout import quoted
from engine.sandbox.masking import SAMPLE_SIZE, ColumnName, Masking, Privacy, Relations, known_name
from engine.sandbox.masks import NoStandIn
from engine.sandbox.postgres.address import Address, Connection, reason
from engine.sandbox.postgres.catalog import (
    RELATIONS,
    Column,
    Table,
    read_sequences,
    read_tables,
    sequence_past_rows,
    sequence_positions,
    view_refreshes,
)
from engine.sandbox.postgres.dump import LOCK_SECONDS, copy_schema, dump
from engine.sandbox.postgres.server import SPELLING, Server
from engine.sandbox.postgres.values import array_text, plain_text

_ESCAPES = str.maketrans({"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"})
_UNSEARCHED = "BDEGT"  # booleans, dates, enums, shapes and intervals, by pg_type's categories
_INTEGER_DIGITS = {"smallint": 4, "integer": 9}
_TRIGGERS = f"""
select name, prosrc from ({RELATIONS}) relation, pg_trigger, pg_proc
where tgrelid = relation.oid and pg_proc.oid = tgfoid and not tgisinternal
"""
_OBJECTS = f"""
select (pg_identify_object('pg_class'::regclass, oid, 0)).type, name
from ({RELATIONS}) relation where relkind in ('r', 'p', 'v', 'm') and not relispartition
union all select 'foreign key', conname || ' of ' || conrelid::regclass from pg_constraint where contype = 'f'
union all select 'trigger', tgname || ' of ' || tgrelid::regclass from pg_trigger where not tgisinternal
"""


def copy_database(source: Address, test_server: Address, target: Path, privacy: Privacy) -> list[str]:
    """Gives what the user should know about the copy."""
    try:
        with source.connect() as original, closing(Server(test_server)) as server:
            original.execute(";".join(SPELLING))
            # With row_security off, a table whose rows a policy would hide is refused instead.
            original.execute(f"set lock_timeout = '{LOCK_SECONDS}s'; set row_security = off; set search_path = ''")
            original.execute("begin isolation level repeatable read, read only")
            tables = read_tables(original)
            excluded = {known_name(name, tables, "table", str(source)) for name in privacy.exclude}
            masking = _masking(original, tables, privacy, str(source))
            scratch = server.create()
            with scratch.connect() as copy:
                notes = copy_schema(source, copy)
                notes += _exclude(copy, [tables[name] for name in excluded])
                kept = read_tables(copy)
                with target.open("w", encoding="utf-8", newline="\n") as file:
                    file.write(dump(scratch, "--section=pre-data"))
                    for table in kept.values():
                        notes += _write_rows(original, table, masking, file)
                        if file.tell() > MAX_SQL_BYTES:
                            raise InputError(
                                f"{source} is over the limit of {MAX_SQL_BYTES >> 20} MiB. "
                                "Leave tables out with --exclude."
                            )
                    file.write(_sequences(original, copy, kept, masking))
                    file.write(dump(scratch, "--section=post-data"))
    except psycopg.Error as error:
        raise InputError(f"{source} can't be copied: {reason(error)}.") from None
    return notes + masking.notes(kept)


def read_search_path(source: Address) -> list[str]:
    with source.connect() as connection:
        schemas = connection.execute("select * from unnest(current_schemas(false)) as name where name <> 'pg_catalog'")
        return [str(name) for (name,) in schemas]


def _exclude(copy: Connection, excluded: list[Table]) -> list[str]:
    before = copy.execute(_OBJECTS).fetchall()
    for table in excluded:
        copy.execute(f"drop table if exists {table.sql} cascade")
    # pg_dump fills again those that it finds filled.
    copy.execute(view_refreshes(copy))
    after = set(copy.execute(_OBJECTS))
    notes = [f"Left out the {kind} {name}." for kind, name in before if (kind, name) not in after]
    for owner, sql in copy.execute(_TRIGGERS):
        notes += [
            f"A trigger on {owner} may use the excluded {table.name}. If so, remove it from schema.sql."
            for table in excluded
            if table.name in str(sql)
        ]
    return notes


def _masking(original: Connection, tables: Mapping[str, Table], privacy: Privacy, source: str) -> Masking:
    relations = Relations(
        columns=[(name, column.name) for name, table in tables.items() for column in table.writable],
        links=[((name, own), (parent, key)) for name, table in tables.items() for own, parent, key in table.links],
        triggers=[(str(table), str(sql)) for table, sql in original.execute(_TRIGGERS)],
    )
    masking = Masking(privacy, relations, source)
    private = {column: _distinct(original, tables, column) for column in masking.masked}
    texts = [(name, field) for name, field in masking.possible_copies if tables[name].columns[field].category == "S"]
    samples = {column: _distinct(original, tables, column, SAMPLE_SIZE) for column in texts}
    private |= {column: _distinct(original, tables, column) for column in masking.mask_copies(private, samples)}
    widths: dict[ColumnName, int] = {}
    for name, field in masking.masked:
        column = tables[name].columns[field]
        if column.category in "BE":
            raise masking.refusal(f"{name}.{field}", f"a {column.type} has only a few values")
        if declared := re.search(r"(?:character|varying|numeric)\((\d+)(?:,(\d+))?\)", column.base_type):
            widths[name, field] = int(declared[1]) - int(declared[2] or 0)
        elif column.base_type.removesuffix("[]") in _INTEGER_DIGITS:
            widths[name, field] = _INTEGER_DIGITS[column.base_type.removesuffix("[]")]
    masking.learn(private, widths)
    return masking


def _distinct(original: Connection, tables: Mapping[str, Table], name: ColumnName, limit: int = 0) -> set[Any]:
    table = tables[name[0]]
    ending = f"where {quoted(name[1])} is not null limit {limit}" if limit else ""
    return {item for (value,) in _read(original, table, [table.columns[name[1]]], ending) for item in _items(value)}


def _read(original: Connection, table: Table, columns: list[Column], ending: str = "") -> Generator[tuple[Any, ...]]:
    """Each value as text, as a list of texts, or as bytes."""
    values, types = [], []
    for column in columns:
        kind = "text[]" if column.category == "A" else "bytea" if column.base_type == "bytea" else "text"
        is_padded = column.base_type.startswith("character(")
        values.append(f"{quoted(column.name)}{'::text' if is_padded else ''}")
        types.append(kind)
    with original.cursor().copy(f"copy (select {', '.join(values)} from {table.own_rows} {ending}) to stdout") as rows:
        rows.set_types(types)
        yield from rows.rows()


def _items(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _items(item)
    else:
        yield value


def _write_rows(original: Connection, table: Table, masking: Masking, file: TextIO) -> list[str]:
    file.write(f"COPY {table.sql} ({table.writable_sql}) FROM stdin;\n")
    is_hidden = False
    with closing(_read(original, table, table.writable)) as rows:
        for row in rows:
            hidden = [_hide(table, column, value, masking) for column, value in zip(table.writable, row, strict=True)]
            if tuple(hidden) != row:  # a full-text vector keeps the words of its row, in other spellings
                is_hidden = True
                hidden = ["" if c.base_type == "tsvector" else v for c, v in zip(table.writable, hidden, strict=True)]
            file.write("\t".join(map(_field, hidden)) + "\n")
    file.write("\\.\n\n")
    vectors = [column.name for column in table.writable if column.base_type == "tsvector" and is_hidden]
    return [f"Emptied {table.name}.{name} in the rows that were masked." for name in vectors]


def _hide(table: Table, column: Column, value: Any, masking: Masking) -> Any:
    name = table.name, column.name
    if not masking.masked or (column.category in _UNSEARCHED and name not in masking.masked):
        return value
    if isinstance(value, list):
        return [_hide(table, column, item, masking) for item in value]
    try:
        return masking.hide(name, value) if masking.visit(name, value) else value
    except NoStandIn as error:
        raise masking.refusal(".".join(name), str(error)) from None


def _field(value: Any) -> str:
    if value is None:
        return r"\N"
    return (array_text(value) if isinstance(value, list) else plain_text(value)).translate(_ESCAPES)


def _sequences(original: Connection, copy: Connection, tables: Mapping[str, Table], masking: Masking) -> str:
    """A masked column's sequence does not keep its position, which is a private value."""
    masked = [
        (table, column)
        for table in tables.values()
        for column in table.writable
        if column.sequence and (table.name, column.name) in masking.masked
    ]
    names = set(read_sequences(copy)) - {column.sequence for _, column in masked}
    statements = [sequence_positions(original, sorted(names))]
    statements += [sequence_past_rows(table, column) for table, column in masked]
    return "\n".join(statements) + "\n"
