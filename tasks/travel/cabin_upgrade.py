"""Upgrading with miles: the distance and tier set the price, and the fare, balance, seats or notice can bar it."""

from collections.abc import Iterator
from random import Random

from engine import Row, Task

from ._trip import Trip


def with_miles(trip: Trip, km: int, balance: int) -> Trip:
    trip.flight["distance_km"] = km
    trip.row("mile_entries", "ML", traveler_id=trip.traveler["id"], miles=balance, reason="bonus")
    trip.consult("upgrade to business with miles")
    trip.look("get_miles_statement", traveler_id=trip.traveler["id"])
    return trip


def upgrade(trip: Trip, ticket: Row, miles: int) -> None:
    trip.amend("upgrade_cabin", ticket, {"cabin": "business"}, "{who} is in business class.")
    trip.post_miles(ticket, -miles)


def tasks(rng: Random) -> Iterator[Task]:
    soon, plenty = rng.randrange(48, 600), rng.randrange(600, 900) * 100

    trip = with_miles(Trip(rng, 24), 1500, 10_000)
    upgrade(trip, trip.ticket, 10_000)
    yield trip.task("on_every_limit", "Use my miles to put me in business tomorrow, please. Booking {ref}.", "boundary")

    trip = with_miles(Trip(rng, soon, "flex", gold=True), 1510, rng.randrange(205, 249) * 100)
    upgrade(trip, trip.ticket, 20_000)
    yield trip.task(
        "gold_just_long_haul", "If I have the miles for it, upgrade my flight to {city}, {ref}.", "boundary"
    )

    trip = with_miles(Trip(rng, soon, companions=[62]), 3200, rng.randrange(260, 490) * 100)
    trip.says(
        f"If it's only one of us, give it to {trip.given[1]}.", "change_of_mind", before=["upgrade_cabin", "post_miles"]
    )
    upgrade(trip, trip.tickets[1], 25_000)
    yield trip.task("enough_for_one", "I'd like to spend miles on business class for both of us on {ref}.")

    trip = with_miles(Trip(rng, soon), 2400, 24_900)
    trip.decline("not_eligible", "the upgrade costs 25,000 miles and you have 24,900")
    yield trip.task("100_miles_short", "I've about 25,000 miles saved up. Upgrade {ref} with them.", "boundary")

    trip = with_miles(Trip(rng, soon, "saver", gold=True), 900, plenty)
    trip.decline("not_eligible", "Saver fares can't be upgraded")
    yield trip.task("saver", "I have miles to burn. Business class on {ref}, please.")

    trip = with_miles(Trip(rng, 23, "flex"), 900, plenty)
    trip.decline("too_late", "upgrades close 24 hours before departure")
    yield trip.task(
        "23_hours", "Last-minute treat: can my miles get me into business on {ref}? Do it if so.", "boundary"
    )

    trip = with_miles(Trip(rng, soon), 900, plenty)
    trip.flight["business_seats"] = 0
    trip.attempt("upgrade_cabin", ticket_id=trip.ticket["id"])
    trip.decline("unavailable", "business class is full")
    yield trip.task("cabin_full", "Please take the miles for an upgrade to {city} from my account. It's {ref}.")
