"""The help desk's own data access. Nothing in this folder knows of statecheck."""

import sqlite3
from contextlib import closing

INSTRUCTIONS = "You work at a help desk. Look up the customer's tickets, and change only the one that they mean."


def execute(database_url: str, statement: str, *values: object) -> list[dict]:
    with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection, connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(statement, values)]


def tickets_of(database_url: str, customer: str) -> list[dict]:
    return execute(database_url, "select * from tickets where customer = ?", customer)


def set_status(database_url: str, ticket_id: int, status: str) -> list[dict]:
    return execute(database_url, "update tickets set status = ? where id = ? returning *", status, ticket_id)
