"""Making rows come and go with no other consequence: no trigger fires, and no foreign key cascades."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from engine.sandbox.layout import quoted
from engine.sandbox.postgres.address import Connection
from engine.sandbox.postgres.catalog import Table
from engine.sandbox.postgres.changes import Changes, by_table
from engine.sandbox.postgres.values import Texts

# Each gives SQL that switches something off, and SQL that puts it back. The owner of the tables may run both, where
# session_replication_role would take a superuser.
_TRIGGERS = """
select format('alter table %s disable %s %I', relation::regclass, kind, name),
    format('alter table %s enable %s %s %I', relation::regclass, case mode when 'A' then 'always' end, kind, name)
from (
    select tgrelid, 'trigger', tgname, tgenabled from pg_trigger where not tgisinternal
    union all select ev_class, 'rule', rulename, ev_enabled from pg_rewrite
) as hook(relation, kind, name, mode)
where relation = any($1::text[]::regclass[]) and mode in ('O', 'A')
"""
_FOREIGN_KEYS = """
select format('alter table %s drop constraint %I', conrelid::regclass, conname),
    format(
        'alter table %s add constraint %I %s %s', conrelid::regclass, conname, pg_get_constraintdef(key.oid),
        case when relkind = 'r' and convalidated then 'not valid' end  -- which spares a scan
    )
from pg_constraint key join pg_class on pg_class.oid = conrelid
where contype = 'f' and conparentid = 0 and array[conrelid, confrelid]::regclass[] && $1::text[]::regclass[]
order by key.oid
"""


def overwrite(connection: Connection, tables: Mapping[str, Table], changes: Changes) -> None:
    removed, added = by_table(-changes), by_table(changes)
    with connection.transaction(), _switched_off(connection, [tables[name] for name in removed | added]):
        for name, rows in removed.items():
            _delete(connection, tables[name], rows)
        for name, rows in added.items():
            _insert(connection, tables[name], rows)


@contextmanager
def _switched_off(connection: Connection, tables: list[Table]) -> Iterator[None]:
    parts = [part for table in tables for part in table.parts]
    switches: list[Any] = connection.execute(_TRIGGERS, [parts]).fetchall()
    switches += connection.execute(_FOREIGN_KEYS, [parts + [table.sql for table in tables]])
    connection.execute(";".join(off for off, _ in switches))
    yield
    connection.execute(";".join(on for _, on in switches))


def _delete(connection: Connection, table: Table, rows: list[Texts]) -> None:
    names = table.key or tuple(table.columns)
    columns = ", ".join(map(quoted, names))
    values = ", ".join(f"${n}::{table.columns[name].type}" for n, name in enumerate(names, 1))
    where = f"({columns}) = ({values})"
    if not table.key:  # as JSON, since not every type has an equals sign; and only one of several equal rows
        alike = f"to_jsonb(row({columns})) = to_jsonb(row({values}))"
        where = f"(tableoid, ctid) = (select tableoid, ctid from {table.own_rows} where {alike} limit 1)"
    places = [list(table.columns).index(name) for name in names]
    keys = ([row[place] for place in places] for row in rows)
    connection.cursor().executemany(f"delete from {table.own_rows} where {where}", keys)


def _insert(connection: Connection, table: Table, rows: list[Texts]) -> None:
    with connection.cursor().copy(f"copy {table.sql} ({table.writable_sql}) from stdin") as copy:
        for row in rows:
            copy.write_row(
                [text for text, column in zip(row, table.columns.values(), strict=True) if not column.computed]
            )
