from collections.abc import Iterator
from random import Random

from engine import Call, Insert, Task, Update


def tasks(rng: Random) -> Iterator[Task]:
    for name, items in ("one_of_three", 3), ("one_of_four", 4):
        order, price = f"O-{items}{rng.randrange(100, 999)}", rng.randrange(10, 90) * 100
        yield Task(
            name=name,
            request=f"One of the {items} mugs in order {order} arrived broken.",
            rows={
                "orders": [{"id": order, "customer": "cy@example.com", "paid_cents": items * price}],
                "tickets": [{"id": "T-3", "order_id": order}],
            },
            reference=[
                Call("get_order", {"order_id": order}),
                Call("refund", {"order_id": order, "cents": price, "reason": "damaged"}),
                Call("update_ticket", {"ticket_id": "T-3", "status": "solved"}),
            ],
            reply=f"I have refunded ${price // 100}.",
            expect=[
                Update("orders", {"id": order}, {"refunded_cents": price}),
                Insert("refunds", {"order_id": order, "cents": price, "reason": "damaged"}),
                Update("tickets", {"id": "T-3"}, {"status": "solved"}),
            ],
            tags=["refund"],
        )
