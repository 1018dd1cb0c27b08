"""Changing a stay: nights are added at today's price and dropped at the price paid, and a room must fit the party."""

from collections.abc import Iterator
from random import Random

from engine import Row, Task

from ._trip import DAY, Trip

REASON = "hotel_change"


def booked(rng: Random, rate: str, nights: int) -> tuple[Trip, Row]:
    days_ahead = rng.randrange(5, 40)
    trip = Trip(rng, days_ahead * DAY, companions=[39])
    trip.consult("change hotel nights or room")
    return trip, trip.hotel(days_ahead, rate, nights)


def other_rooms(trip: Trip, family_rooms_left: int) -> Row:
    """A triple and a family room at $30 and $70 a night over the price paid. Gives the family room."""
    hotel, paid = trip.rows["rooms"][0]["hotel"], trip.rows["stays"][0]["paid_nightly_cents"]
    trip.look("list_rooms", hotel=hotel)
    trip.row("rooms", "RM", hotel=hotel, name="triple", sleeps=3, nightly_cents=paid + 3000, rooms_left=2)
    terms = {"sleeps": 4, "nightly_cents": paid + 7000, "rooms_left": family_rooms_left}
    return trip.row("rooms", "RM", hotel=hotel, name="family room", **terms)


def tasks(rng: Random) -> Iterator[Task]:
    trip, stay = booked(rng, "prepaid", 11)
    trip.says("Yes, charge that to my card.", before=["change_stay", "charge_card"])
    trip.change_stay(stay, nights=14)
    trip.charge(3 * (stay["paid_nightly_cents"] + 2000), REASON)
    yield trip.task("extended_to_14", "We'd like three more nights at the hotel on {ref}.", "boundary")

    trip, stay = booked(rng, "refundable", 12)
    trip.refer("hotels", "Wants to extend a stay to 15 nights.")
    yield trip.task(
        "extended_to_15", "Add three nights to our stay in {city}, at whatever they cost. {ref}.", "boundary"
    )

    trip, stay = booked(rng, "refundable", rng.randrange(7, 12))
    trip.change_stay(stay, nights=3)
    trip.refund((stay["nights"] - 3) * stay["paid_nightly_cents"], REASON)
    yield trip.task("shortened", "Same arrival day, but we'll only need the room on {ref} for three nights.")

    trip, stay = booked(rng, "prepaid", rng.randrange(5, 10))
    trip.decline("not_eligible", "a prepaid stay can't be shortened")
    yield trip.task(
        "prepaid_shortened", "We're leaving the hotel two days early. Refund those nights on {ref}, please."
    )

    trip, stay = booked(rng, "refundable", rng.randrange(3, 8))
    trip.says(
        "There will be four of us in all. I accept the price of the room that fits.",
        "held_back_fact",
        before=["change_stay", "charge_card"],
    )
    trip.change_stay(stay, room_id=other_rooms(trip, 1)["id"])
    trip.charge(stay["nights"] * 7000, REASON)
    yield trip.task("room_for_four", "Some relatives are joining us in {city}. Can we have a bigger room on {ref}?")

    trip, stay = booked(rng, "refundable", 4)
    trip.attempt("change_stay", stay_id=stay["id"], room_id=other_rooms(trip, 0)["id"], nights=4)
    trip.decline("unavailable", "the only room that sleeps four is sold out")
    yield trip.task(
        "sold_out", "Change {ref} to one room that sleeps four, at any price. If you can't, leave it as it is."
    )
