"""What the tools demand of their arguments."""

from typing import Annotated

from msgspec import Meta

from engine import Database, Row, ToolError

Cents = Annotated[int, Meta(gt=0, le=10**11)]


def active(db: Database, table: str, key: str) -> Row:
    row = db.get(table, key)
    if row["status"] != "active":
        raise ToolError(f"{key} is not active: its status is {row['status']}.")
    return row
