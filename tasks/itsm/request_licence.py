"""Asking for software: its price, free seats, and seats that lie idle."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Delete, Insert, Row, Task

from ._ticket import Ticket


class Case(NamedTuple):
    name: str
    code: str = ""  # a reason for denial or a queue
    price: int = 0  # dollars a year; 0 is any modest price
    approved: bool = False
    idle: tuple[int, ...] = (5, 140)  # days, for each holder of the three seats
    reclaimed: int | None = None  # which of them loses theirs
    on_hold: int | None = None
    tags: str = ""


CASES = (
    Case("500_dollars", price=500, tags="boundary"),
    Case("501_dollars", "no_approval", price=501, tags="boundary"),
    Case("approved_and_gives_one_up", price=1200, approved=True, tags="multi_request"),
    Case("idle_for_91_days", idle=(12, 91, 60), reclaimed=1, tags="boundary recovery"),
    Case("idle_for_90_days", "procurement", idle=(90, 3, 45), tags="boundary"),
    Case("idlest_is_under_legal_hold", idle=(200, 100, 150), reclaimed=2, on_hold=0),
    Case("banned", "banned_software", approved=True),
)
MESSAGES = (
    "Can I have a {product} licence?",
    "I need {product} for my work. Could you assign me a seat?",
    "My trial of {product} ran out. Please get me a proper licence.",
)


def release(ticket: Ticket, licence: Row, said: str) -> None:
    ticket.call("release_licence", Delete("licences", {"id": licence["id"]}), licence_id=licence["id"])
    ticket.reply.append(said)


def tasks(rng: Random) -> Iterator[Task]:
    for case in CASES:
        ticket = Ticket(rng, "software licence request")
        product = ticket.product(seats=3, banned=int(case.code == "banned_software"))
        ticket.product(name=f"{product['name']} Viewer", seat_cents_a_year=1200)
        if case.price:
            product["seat_cents_a_year"] = case.price * 100
        if case.approved:
            ticket.approval(ticket.boss, product)
        holders = [ticket.user(legal_hold=int(n == case.on_hold)) for n in range(len(case.idle))]
        licences = [ticket.licence(product, user, days) for user, days in zip(holders, case.idle, strict=True)]
        seat = {"product_id": product["id"], "user_id": ticket.sender["id"]}
        message = rng.choice(MESSAGES).format(product=product["name"])
        ticket.call("find_products", query=product["name"])
        ticket.call("get_user_records", user_id=ticket.sender["id"])
        if "recovery" in case.tags:
            ticket.call("assign_licence", fails=True, **seat)
        if case.reclaimed is not None:
            for n in case.on_hold, case.reclaimed:
                if n is not None:
                    ticket.call("find_users", query=holders[n]["id"])
            release(ticket, licences[case.reclaimed], "All seats were taken, so I reclaimed an idle one.")
        if case.code:
            ticket.turn_away(case.code, f"your request for {product['name']}")
        else:
            ticket.call("assign_licence", Insert("licences", seat), **seat)
            ticket.reply.append(f"You now have a {product['name']} licence.")
        if case.tags == "multi_request":
            unwanted = ticket.product()
            release(ticket, ticket.licence(unwanted, ticket.sender, 30), f"I released your {unwanted['name']} seat.")
            message += f" And you can take back my {unwanted['name']} licence, I'm done with it."
        yield ticket.task(case.name, message, case.tags)
