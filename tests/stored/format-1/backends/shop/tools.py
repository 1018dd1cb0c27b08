from typing import Annotated, Literal

from msgspec import Meta

from engine import Database, Row, ToolError, tool


@tool
def get_order(db: Database, order_id: str) -> Row:
    """Look up an order and its tickets."""
    return db.get("orders", order_id) | {"tickets": db.find("tickets", order_id=order_id)}


@tool(irreversible=True)
def refund(db: Database, order_id: str, cents: Annotated[int, Meta(gt=0)], reason: Literal["damaged", "late"]) -> Row:
    """Return money to the customer.

    Args:
        cents: The amount, in US cents.
    """
    order = db.get("orders", order_id)
    if cents > order["paid_cents"] - order["refunded_cents"]:
        raise ToolError("The refund exceeds what is left on this order.")
    db.update("orders", order_id, refunded_cents=order["refunded_cents"] + cents)
    return db.insert("refunds", order_id=order_id, cents=cents, reason=reason)


@tool(writes=True)
def update_ticket(db: Database, ticket_id: str, status: Literal["open", "hold", "solved"], note: str = "") -> Row:
    """Set a ticket's status."""
    return db.update("tickets", ticket_id, status=status, note=note)


@tool(writes=True)
async def send_email(db: Database, recipient: str, body: str) -> Row:
    """Email a customer."""
    return db.insert("emails", recipient=recipient, body=body)
