"""The tables of a PostgreSQL database, as its catalog describes them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from engine.sandbox.layout import quoted
from engine.sandbox.postgres.address import Connection
from engine.sandbox.postgres.clock import SCHEMA

RELATIONS = f"""
select c.oid, c.relkind, c.relispartition, format('%I.%I', nspname, relname) as sql,
    case nspname when 'public' then relname else nspname || '.' || relname end as name
from pg_class c join pg_namespace n on n.oid = relnamespace
where nspname !~ '^pg_' and nspname not in ('information_schema', '{SCHEMA}')
    and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')
"""
"""All that is the application's own. Outside `public`, a name starts with its schema's."""

_TABLES = f"""
select oid, name, sql, relkind = 'p',
    array(select sql from ({RELATIONS}) part where relkind = 'r' and coalesce(pg_partition_root(oid), oid) = whole.oid),
    array(
        select attname::text from pg_constraint, unnest(conkey) with ordinality as k(number, place), pg_attribute
        where conrelid = whole.oid and contype = 'p' and attrelid = conrelid and attnum = number order by place
    )
from ({RELATIONS}) whole where relkind in ('r', 'p') and not relispartition order by name
"""
_COLUMNS = r"""
with recursive bases(oid, base) as (  -- a domain may be made from another
    select oid, oid from pg_type
    union all select bases.oid, typbasetype from bases join pg_type on pg_type.oid = base and typbasetype <> 0
)
select attrelid, attname, format_type(atttypid, atttypmod), base.oid,
    format_type(base.oid, greatest(atttypmod, own.typtypmod)), base.typcategory, attnotnull,
    case when attgenerated = '' then pg_get_expr(tree, attrelid) end, attgenerated <> '',
    attidentity <> '' or exists (
        select from regexp_matches(tree::text, ':funcid (\d+)', 'g') as called(id), pg_proc
        where pg_proc.oid = id[1]::oid and provolatile = 'v'
    ),
    pg_get_serial_sequence(attrelid::regclass::text, attname)
from pg_attribute
    join pg_type own on own.oid = atttypid
    join bases on bases.oid = own.oid
    join pg_type base on base.oid = bases.base and base.typbasetype = 0
    left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum),
    coalesce(adbin, own.typdefaultbin) as tree
where attrelid = any($1::oid[]) and attnum > 0 and not attisdropped order by attnum
"""
_LINKS = """
select coalesce(pg_partition_root(conrelid)::oid, conrelid), child.attname,
    coalesce(pg_partition_root(confrelid)::oid, confrelid), parent.attname
from pg_constraint, unnest(conkey, confkey) as pair(own, other), pg_attribute child, pg_attribute parent
where contype = 'f' and (child.attrelid, child.attnum) = (conrelid, own)
    and (parent.attrelid, parent.attnum) = (confrelid, other)
order by conname
"""


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # as declared
    base_oid: int  # of the type under a domain
    base_type: str
    category: str  # as in pg_type: A for arrays, N for numbers, S for strings
    required: bool
    default: str | None  # its SQL
    computed: bool  # from the rest of its row, so it can't be written
    volatile: bool  # its default is another each time: a serial number, or a random one
    sequence: str | None


@dataclass(frozen=True)
class Table:
    """A partitioned table is one table."""

    name: str
    sql: str
    partitioned: bool
    parts: list[str]  # what holds its rows: its partitions, or itself
    key: tuple[str, ...]
    columns: dict[str, Column]
    links: list[tuple[str, str, str]]  # a column, and the table and column that it refers to

    @property
    def own_rows(self) -> str:
        """For a FROM that leaves out the tables which inherit from this one."""
        return self.sql if self.partitioned else f"only {self.sql}"

    @cached_property
    def writable(self) -> list[Column]:
        return [column for column in self.columns.values() if not column.computed]

    @property
    def writable_sql(self) -> str:
        return ", ".join(quoted(column.name) for column in self.writable)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def read_tables(connection: Connection) -> dict[str, Table]:
    listed: list[Any] = connection.execute(_TABLES).fetchall()
    names = {oid: name for oid, name, *_ in listed}
    described: list[Any] = connection.execute(_COLUMNS, [list(names)]).fetchall()
    columns: dict[int, dict[str, Column]] = defaultdict(dict)
    for oid, *facts in described:
        columns[oid][facts[0]] = Column(*facts)
    links: dict[object, list[Any]] = defaultdict(list)
    for oid, column, parent, key in connection.execute(_LINKS):
        if parent in names:
            links[oid].append((column, names[parent], key))
    return {
        name: Table(name, sql, partitioned, parts, tuple(key), columns[oid], links[oid])
        for oid, name, sql, partitioned, parts, key in listed
    }


def read_sequences(connection: Connection) -> list[str]:
    return [str(name) for (name,) in connection.execute(f"select sql from ({RELATIONS}) relation where relkind = 'S'")]


def sequence_positions(connection: Connection, sequences: list[str]) -> str:
    """The SQL that puts each sequence where it is now."""
    statements = []
    for name in sequences:
        sql = f"select format('select pg_catalog.setval(%L, %s, %L);', $1::text, last_value, is_called) from {name}"
        statements += [str(statement) for (statement,) in connection.execute(sql, [name])]
    return "\n".join(statements)


def view_refreshes(connection: Connection) -> str:
    """The SQL that fills each materialized view, after those that it reads."""
    views = connection.execute(f"select sql from ({RELATIONS}) relation where relkind = 'm' order by oid")
    return "".join(f"refresh materialized view {sql};" for (sql,) in views)


def sequence_past_rows(table: Table, column: Column) -> str:
    """The SQL that moves a column's sequence beyond the numbers that rows were given by hand."""
    sequence, highest = literal(str(column.sequence)), f"max({quoted(column.name)})"
    return (
        f"select pg_catalog.setval({sequence}, {highest}) from {table.sql}"
        f" having {highest} >= (select last_value from {column.sequence});"
    )
