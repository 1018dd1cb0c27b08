"""What any client has written. Triggers log each row that goes and each that comes, so it costs only what changed.

Logical decoding would need a server that is set up for it. The log is summed, so the order of triggers doesn't matter.
Triggers can't see a changed definition, so definitions are compared separately, and a change fails the trial.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from engine.sandbox.layout import quoted
from engine.sandbox.postgres.address import Connection
from engine.sandbox.postgres.catalog import RELATIONS, Table, literal
from engine.sandbox.postgres.clock import SCHEMA
from engine.sandbox.postgres.server import SPELLING
from engine.sandbox.postgres.values import Texts

Changes = Counter[tuple[str, Texts]]
"""How many more of each row a table holds. A sum does not depend on the order in which triggers fired."""

_LOG = f"{SCHEMA}.log"
_FIRST_USER_OID = 16384
# A row of the catalog gets a new xmin whenever it is written, so even a change that was reverted shows.
_DEFINITIONS = f"""
select name, array(select xmin::text from pg_attribute where attrelid = relation.oid and attnum > 0 order by attnum)
    || array(select xmin::text from pg_trigger where tgrelid = relation.oid order by tgname)
    || array(select xmin::text from pg_constraint where conrelid = relation.oid order by conname)
    || array(select inhparent::text from pg_inherits where inhrelid = relation.oid)
    || array(select indexrelid::text from pg_index where indrelid = relation.oid and indisunique order by 1)
    || array(select xmin::text from pg_rewrite where ev_class = relation.oid order by rulename)
from ({RELATIONS}) relation where relkind in ('r', 'p', 'v', 'm')
union all select proname || '()', array_agg(pg_proc.xmin::text order by pg_proc.oid)
from pg_proc join pg_namespace on pg_namespace.oid = pronamespace
where pg_proc.oid >= {_FIRST_USER_OID} and nspname !~ '^pg_' group by proname
"""


def install_triggers(connection: Connection, tables: Iterable[Table]) -> None:
    connection.execute(f"create table {_LOG} (name text, texts text[], count integer)")
    for number, table in enumerate(tables):
        function = f"{SCHEMA}.log_{number}"
        connection.execute(
            f"create function {function}() returns trigger language plpgsql security definer"
            f" set search_path = pg_catalog {' '.join(SPELLING)} as {literal(_function_body(table))}"
        )
        call = f"execute function {function}({literal(table.name)})"
        for part in table.parts:
            connection.execute(
                f"create trigger {SCHEMA}_rows after insert or update or delete on {part} for each row {call};"
                f"create trigger {SCHEMA}_truncate before truncate on {part} {call};"
                f"alter table {part} enable always trigger {SCHEMA}_rows, enable always trigger {SCHEMA}_truncate"
            )


def _function_body(table: Table) -> str:
    def texts(row: str) -> str:
        values = (f"{row}.{quoted(name)}" for name in table.columns)
        printed = (f"case num_nulls({value}) when 0 then concat({value}) end" for value in values)
        return f"array[{', '.join(printed)}]::text[]"

    every_row = literal(f"insert into {_LOG} select $1, {texts('part')}, -1 from only ")
    return f"""begin
        if tg_op = 'TRUNCATE' then execute {every_row} || tg_relid::regclass || ' part' using tg_argv[0]; end if;
        if tg_op in ('UPDATE', 'DELETE') then insert into {_LOG} values (tg_argv[0], {texts("old")}, -1); end if;
        if tg_op in ('UPDATE', 'INSERT') then insert into {_LOG} values (tg_argv[0], {texts("new")}, 1); end if;
        return null;
    end"""


def take_changes(connection: Connection) -> Changes:
    """What was committed since this was last called."""
    logged: list[Any] = connection.execute(f"delete from {_LOG} returning name, texts, count").fetchall()
    changes = Changes()
    for name, texts, count in logged:
        changes[name, tuple(texts)] += count
    return changes


def by_table(changes: Changes) -> dict[str, list[Texts]]:
    """The rows of which there are more. For those of which there are fewer, pass `-changes`."""
    rows = defaultdict(list)
    for name, texts in changes.elements():
        rows[name].append(texts)
    return rows


def read_definitions(connection: Connection) -> dict[str, object]:
    """A value for each table, view and function, which changes with its definition."""
    return {str(name): definition for name, definition in connection.execute(_DEFINITIONS)}
