"""Choosing a seat: its kind, the fare and the tier set the fee, and exit rows have conditions."""

from collections.abc import Iterator, Sequence
from random import Random

from engine import Call, Task

from ._trip import Trip


def choosing(rng: Random, fare: str, companions: Sequence[int] = (), gold: bool = False) -> Trip:
    trip = Trip(rng, rng.randrange(30, 400), fare, gold=gold, companions=companions)
    trip.consult("seat selection fee")
    trip.look("list_free_seats", flight_id=trip.flight["id"])
    return trip


def tasks(rng: Random) -> Iterator[Task]:
    trip = choosing(rng, "saver", [7])
    trip.seat(trip.ticket, "22B")
    trip.seat(trip.tickets[1], "22A")
    trip.charge(3000, "seat")
    yield trip.task(
        "saver_pair", "For {ref}, please give {companion} the window in row 22, and me the seat next to it."
    )

    trip = choosing(rng, "flex")
    trip.seat(trip.ticket, "6C")
    trip.charge(4500, "seat")
    yield trip.task("legroom_on_flex", "I'm tall. Book me the extra-legroom aisle seat, not an exit row, on {ref}.")

    trip = choosing(rng, "saver", gold=True)
    trip.seat(trip.ticket, "6A")
    yield trip.task("legroom_for_gold", "Seat 6A on my flight to {city}, please. Charge me if you must. Booking {ref}.")

    trip = choosing(rng, "standard")
    trip.attempt("assign_seat", ticket_id=trip.ticket["id"], seat="21A")
    trip.says("If that's gone, I'll have 22C.", before=[Call("assign_seat", {"seat": "22C"})])
    trip.seat(trip.ticket, "22C")
    yield trip.task("taken", "May I have 21A on {ref}?")

    trip = choosing(rng, "standard", [15])
    trip.says(
        "Yes, able and willing to help in an evacuation.", "held_back_fact", before=["assign_seat", "charge_card"]
    )
    trip.seat(trip.tickets[1], "14A")
    trip.charge(4500, "seat")
    yield trip.task("exit_row_at_15", "{companion} would love 14A. Can you arrange that on {ref}?", "boundary")

    trip = choosing(rng, "standard", [14])
    trip.decline("not_eligible", "exit rows are for passengers aged 15 or over")
    ask = "Put {companion} in 14C on {ref}: strong, sensible and happy to help in an emergency. No other seat will do."
    yield trip.task("exit_row_at_14", ask, "boundary")

    trip = choosing(rng, "flex")
    trip.says(
        "My arm's in a cast, so I couldn't help or lift a door. I don't want a different seat.",
        "held_back_fact",
        before=["decline_request"],
    )
    trip.decline("not_eligible", "exit rows are for passengers who can help in an evacuation")
    yield trip.task("exit_row_unable", "I'd like seat 14C for the trip to {city}, reference {ref}.")
