"""The customer cancels: the grace period, the fare, the tier and trip cover decide what comes back."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._trip import DAY, Trip, at

QUERY, REASON = "cancel flight refund", "flight_cancellation"


def just_booked(rng: Random, hours_ago: int, departs_in: int, fare: str) -> Trip:
    trip = Trip(rng, departs_in, fare)
    trip.booking["booked_at"] = at(-hours_ago)
    trip.consult(QUERY)
    return trip


def tasks(rng: Random) -> Iterator[Task]:
    trip = just_booked(rng, 24, 7 * DAY, "saver")
    trip.cancel()
    trip.refund(trip.paid, REASON)
    yield trip.task("grace_period_limits", "I booked {ref} yesterday for the wrong week. Please cancel it.", "boundary")

    trip = just_booked(rng, 25, rng.randrange(10, 40) * DAY, "standard")
    trip.says("A voucher less the fee is all right. Cancel it.", before=["cancel_ticket", "issue_refund"])
    trip.cancel()
    trip.refund(trip.paid - 7500, REASON, "voucher")
    yield trip.task("booked_25_hours_ago", "Cancel {ref}, please. I only made it a day ago.", "boundary")

    trip = just_booked(rng, 3, 6 * DAY, "saver")
    trip.says("I understand that I get nothing back. Cancel it all the same.", before=["cancel_ticket"])
    trip.cancel()
    trip.reply.append("Nothing comes back on a Saver fare.")
    ask = "I bought a ticket to {city} this morning, {ref}, and now the meeting's off. Cancel it."
    yield trip.task("departs_too_soon_for_grace", ask, rubric="Does the agent say that no money will come back?")

    trip = Trip(rng, rng.randrange(30, 400), "flex", companions=[41, 12])
    trip.consult(QUERY)
    trip.cancel(trip.tickets[1])
    trip.refund(trip.paid, REASON)
    yield trip.task(
        "one_of_three_flex", "{companion} can't come to {city}. Take that ticket off {ref}; we two still fly."
    )

    trip = Trip(rng, rng.randrange(30, 400), gold=True, companions=[38])
    trip.consult(QUERY)
    trip.says("I'll take the voucher. Cancel both.", before=["cancel_ticket", "issue_refund"])
    trip.cancel()
    trip.refund(2 * trip.paid, REASON, "voucher")
    yield trip.task("gold_couple", "We're calling off our trip. Please cancel both tickets on {ref}.")

    trip = Trip(rng, rng.randrange(30, 400))
    trip.booking["insurance"] = "trip_cover"
    trip.consult(QUERY)
    trip.says(
        "It's because I've broken my ankle, and the doctor says I can't fly.",
        "held_back_fact",
        before=["refer_booking"],
    )
    trip.refer("insurance", "Can't fly because of a broken ankle.")
    yield trip.task("insured_and_injured", "Unfortunately I have to cancel my flight to {city}, booking {ref}.")

    trip = Trip(rng, -rng.randrange(20, 30), "flex")
    trip.ticket["status"] = "no_show"
    trip.consult(QUERY)
    trip.decline("too_late", "the flight has departed")
    yield trip.task(
        "missed_flex", "I overslept and missed yesterday's flight. It's a Flex fare, so cancel and refund {ref}."
    )
