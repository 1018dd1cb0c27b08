"""Adding bags: the fare and tier set the free allowance, and bags already on the ticket count toward it."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._trip import Trip

# name, fare, Gold, hours to departure, bags before, bags after, the charge, request
ADDED = [
    ("saver_two_bags", "saver", False, 90, 0, 2, 9000, "I'll be checking two suitcases on {ref}. Please add them."),
    ("gold_all_free", "flex", True, 50, 1, 3, 0, "Could you add two more bags to my {city} flight, {ref}?"),
    ("one_paid_already", "standard", False, 200, 2, 4, 11_000, "Put another two bags on {ref} and bill my card."),
    (
        "three_hours_left",
        "standard",
        False,
        3,
        1,
        2,
        3500,
        "Leaving for the airport and I need one extra bag on {ref}.",
    ),
]
QUERY = "add checked bags fee"


def tasks(rng: Random) -> Iterator[Task]:
    for name, fare, gold, hours, before, after, cents, ask in ADDED:
        trip = Trip(rng, hours, fare, gold=gold)
        trip.ticket["bags"] = before
        trip.consult(QUERY)
        trip.check_bags(trip.ticket, after)
        if cents:
            trip.charge(cents, "bags")
        yield trip.task(name, ask, *["boundary"] * (hours == 3 or after == 4))

    trip = Trip(rng, rng.randrange(30, 300), "saver", gold=True, companions=[33])
    trip.consult(QUERY)
    trip.check_bags(trip.ticket, 1)
    trip.check_bags(trip.tickets[1], 3)
    trip.charge(9000, "bags")
    yield trip.task("allowances_are_not_pooled", "On {ref}, I need one checked bag and {companion} needs three.")

    trip = Trip(rng, 2, "flex")
    trip.consult(QUERY)
    trip.decline("too_late", "bags can be added only until 3 hours before departure")
    yield trip.task("two_hours_left", "Quick one from the taxi: add a suitcase to {ref}.", "boundary")

    trip = Trip(rng, rng.randrange(30, 300), "flex")
    trip.ticket["bags"] = 4
    trip.consult(QUERY)
    trip.decline("not_eligible", "a ticket holds 4 bags at most")
    yield trip.task(
        "a_fifth_bag", "I'm relocating to {city} and have one more box. Add it to {ref}, whatever it costs."
    )
