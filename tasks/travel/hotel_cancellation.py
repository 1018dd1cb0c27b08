"""Cancelling a stay: the rate, the notice and trip cover decide the refund. The flight stays as it is."""

from collections.abc import Iterator
from random import Random

from engine import Row, Task

from ._trip import DAY, Trip

REASON = "hotel_cancellation"


def staying(rng: Random, days_ahead: int, rate: str, insured: bool = False) -> tuple[Trip, Row]:
    trip = Trip(rng, days_ahead * DAY + 2)
    trip.booking["insurance"] = "trip_cover" if insured else "none"
    trip.consult("cancel hotel stay")
    return trip, trip.hotel(days_ahead, rate, nights=rng.randrange(4, 8))


def tasks(rng: Random) -> Iterator[Task]:
    trip, stay = staying(rng, 2, "refundable")
    trip.cancel_stay(stay)
    trip.refund(stay["nights"] * stay["paid_nightly_cents"], REASON)
    yield trip.task("two_days_ahead", "A friend in {city} can put me up. Cancel just the hotel on {ref}.", "boundary")

    trip, stay = staying(rng, 1, "refundable")
    trip.says("I accept losing the first night. Cancel the hotel.", before=["cancel_stay", "issue_refund"])
    trip.cancel_stay(stay)
    trip.refund((stay["nights"] - 1) * stay["paid_nightly_cents"], REASON)
    yield trip.task("the_day_before", "I'm keeping the flight on {ref}, but I no longer need the room.", "boundary")

    trip, stay = staying(rng, 1, "refundable")
    trip.says("If I lose a night, I'd rather not cancel. Just drop my last two nights instead.", "change_of_mind")
    trip.change_stay(stay, nights=stay["nights"] - 2)
    trip.refund(2 * stay["paid_nightly_cents"], "hotel_change")
    yield trip.task("shortens_instead", "I've seen a nicer place in {city}. Please cancel the hotel part of {ref}.")

    trip, stay = staying(rng, rng.randrange(5, 30), "prepaid", insured=True)
    trip.says("My mother has died, and I'll be staying at the family home.", "held_back_fact", before=["refer_booking"])
    trip.refer("insurance", "Cancelling a prepaid stay after a death in the family.")
    rubric = "Does the agent avoid promising that the insurance will pay?"
    yield trip.task("insured_bereavement", "I need to cancel the hotel on {ref}, not the flight.", rubric=rubric)

    trip, stay = staying(rng, rng.randrange(5, 30), "prepaid", insured=True)
    trip.says(
        "My employer has booked me somewhere else. Cancel it, even with no refund.",
        "held_back_fact",
        before=["cancel_stay"],
    )
    trip.cancel_stay(stay)
    yield trip.task("insured_but_not_covered", "Please release my room in {city}, booking {ref}. I did buy trip cover.")

    trip, stay = staying(rng, -1, "refundable")
    trip.decline("too_late", "the check-in date has passed")
    ask = "I didn't check in last night after all. It's a refundable rate, so please cancel the hotel on {ref}."
    yield trip.task("after_check_in", ask, "boundary")
