"""Claiming hotels, mileage and flights."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from engine import Task

from ._claims import claimant, submit
from ._firm import dollars, spoken


class Item(NamedTuple):
    category: str
    story: str
    repaid: int | None  # None goes to finance


def cases(rng: Random) -> Iterator[tuple[str, str, list[Item]]]:
    nights, nightly, minibar = rng.randrange(2, 5), rng.randrange(240, 330) * 100, rng.randrange(12, 60) * 100
    miles, fare = rng.randrange(60, 240), rng.randrange(900, 2400) * 100
    stay = f"{nights} hotel nights at {dollars(nightly)} a night, checking out on {{when}}"
    town, metropolis = rng.choice(("Denver", "Austin", "Leeds")), rng.choice(("New York", "London", "San Francisco"))
    capped = Item("hotel", f"{stay}, in {town}", nights * 22000)
    drive = Item("mileage", f"{miles} miles in all in my own car on {{when}}", (miles - 20) * 70)
    flight = f"a {dollars(fare)} business class ticket, bought and flown on {{when}}, with a flight time of"
    short = Item("flight", f"{flight} 5 hours 45 minutes", None)
    extras = f"{stay}, in {metropolis}, plus {dollars(minibar)} from the minibar"
    yield "hotel_over_cap", "", [capped]
    yield "dear_city_with_minibar", "", [Item("hotel", extras, nights * nightly)]
    yield "mileage_less_commute", "", [drive]
    yield "business_class_6_hours", "boundary", [Item("flight", f"{flight} exactly 6 hours", fare)]
    yield "business_class_under_6_hours", "boundary", [short]
    yield "hotel_and_mileage", "multi_request", [capped, drive]
    yield "mileage_and_short_business_flight", "multi_request", [drive, short]


ASKS = (
    "I need to claim travel for the {client} engagement: {items}.",
    "Back from {client}. Please expense {items}.",
    "Can you file my {client} travel costs? I have {items}.",
)


def tasks(rng: Random) -> Iterator[Task]:
    for name, tags, items in cases(rng):
        firm, age = claimant(rng, "hotel mileage flight expense claim"), rng.randrange(2, 40)
        for item in items:
            if item.repaid is None:
                firm.stop("finance", "the business class fare")
            else:
                submit(firm, item.category, age, item.repaid)
        told = "; and also ".join(item.story.format(when=spoken(-age)) for item in items)
        yield firm.task(name, rng.choice(ASKS).format(client=firm.client["name"], items=told), tags)
