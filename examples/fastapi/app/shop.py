"""An ordinary FastAPI app. It knows nothing of statecheck."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, HTTPException
from pydantic import BaseModel, Field

app = FastAPI()


def connect() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(os.environ["SHOP_DB"], check_same_thread=False)) as db, db:
        db.row_factory = sqlite3.Row
        yield db


Db = Annotated[sqlite3.Connection, Depends(connect)]


class Refund(BaseModel):
    cents: int = Field(gt=0)
    reason: Literal["damaged", "late", "other"]


@app.get("/orders")
def list_orders(db: Db, email: str) -> list[dict]:
    """A customer's orders."""
    return [dict(row) for row in db.execute("select * from orders where email = ?", (email,))]


@app.post("/orders/{order_id}/refunds", status_code=201)
def refund_order(db: Db, order_id: int, refund: Refund) -> dict:
    """Return money to the card that paid for an order."""
    order = db.execute("select * from orders where id = ?", (order_id,)).fetchone()
    if order is None:
        raise HTTPException(404, "There is no such order.")
    if refund.cents > order["paid_cents"]:
        raise HTTPException(409, "That is more than was paid.")
    sql = "insert into refunds (order_id, cents, reason) values (?, ?, ?) returning *"
    return dict(db.execute(sql, (order_id, refund.cents, refund.reason)).fetchone())


@app.delete("/admin/orders", status_code=204)
def purge_orders(db: Db) -> None:
    """Remove every order."""
    db.execute("delete from orders")
