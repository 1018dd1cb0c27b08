from typing import Annotated

from pydantic import Field
from sqlalchemy import select

from store.models import Order, Refund, Session


class Declined(Exception):
    pass


def find_orders(email: str) -> list[Order]:
    """List a customer's orders."""
    with Session() as session:
        return list(session.scalars(select(Order).where(Order.email == email)))


def cancel_order(order_id: int) -> Order:
    """Stop an order. This returns no money."""
    with Session.begin() as session:
        order = session.get_one(Order, order_id)
        order.status = "cancelled"
    return order


def refund(order_id: int, cents: Annotated[int, Field(gt=0)]) -> Refund:
    """Return money to the customer."""
    with Session() as session:
        if cents > session.get_one(Order, order_id).cents:
            raise Declined("That is more than was paid.")
        session.add(made := Refund(order_id=order_id, cents=cents))
        session.commit()
    return made
