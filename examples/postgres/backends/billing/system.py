"""One PostgreSQL database per trial, cloned from a template. PGHOST, PGUSER and the like choose the server."""

import uuid

import psycopg
from psycopg.rows import dict_row
from psycopg.sql import SQL, Identifier, Placeholder

from engine import ToolError

TEMPLATE = "statecheck_billing"
TABLES = {
    "invoices": {
        "columns": ["id", "customer", "month", "paid_on", "total", "credited"],
        "key": ["id"],
        "defaults": {"credited": 0},
    },
    "credits": {
        "columns": ["id", "invoice_id", "amount", "reason", "issued_at"],
        "key": ["id"],
        "generated": ["id", "issued_at"],
        "references": {"invoice_id": "invoices"},
    },
}


def reset(rows, seed):
    name = f"statecheck_trial_{uuid.uuid4().hex}"
    administer("create database {} template {}", name, TEMPLATE)
    try:
        with psycopg.connect(dbname=name) as db:
            for table, entries in rows.items():
                for row in entries:
                    columns, values = SQL(", ").join(map(Identifier, row)), SQL(", ").join(Placeholder() * len(row))
                    insert = SQL("insert into {} ({}) values ({})").format(Identifier(table), columns, values)
                    db.execute(insert, list(row.values()))
        return psycopg.connect(dbname=name, autocommit=True, row_factory=dict_row, options="-c statement_timeout=5s")
    except BaseException:
        drop(name)
        raise


def call(db, tool, arguments):
    try:
        with db.transaction():
            return tool(db, **arguments)
    except (psycopg.IntegrityError, psycopg.DataError) as error:
        # The agent's doing, so it is graded. Any other exception makes the trial an error, to be rerun.
        raise ToolError(f"The database refused this: {error.diag.message_primary or error}") from None


def snapshot(db):
    return {table: db.execute(SQL("select * from {}").format(Identifier(table))).fetchall() for table in TABLES}


def close(db):
    name = db.info.dbname
    db.close()
    drop(name)


def drop(name):
    administer("drop database if exists {} with (force)", name)


def administer(statement, *names):
    with psycopg.connect(dbname="postgres", autocommit=True) as server:
        server.execute(SQL(statement).format(*map(Identifier, names)))
