"""A flight landed late: the delay, its cause, the distance and the age of the claim decide the payment."""

from collections.abc import Iterator, Sequence
from random import Random

from engine import Task

from ._trip import DAY, Trip

REASON = "delay_compensation"


def late(rng: Random, days_ago: int, minutes: int, cause: str, km: int, companions: Sequence[int] = ()) -> Trip:
    trip = Trip(rng, -days_ago * DAY, companions=companions)
    trip.flight |= {"delay_minutes": minutes, "cause": cause, "distance_km": km}
    trip.consult("compensation for late arrival")
    return trip


def tasks(rng: Random) -> Iterator[Task]:
    recently, long_haul = rng.randrange(3, 60), rng.randrange(160, 600) * 10

    trip = late(rng, 90, 180, "crew", 1500)
    trip.refund(20_000, REASON)
    yield trip.task(
        "on_every_limit", "Back in February I got to {city} hours late. I'm claiming for {ref}.", "boundary"
    )

    trip = late(rng, recently, 179, "technical", long_haul)
    trip.decline("not_eligible", "the flight was 179 minutes late, and compensation starts at 180")
    yield trip.task(
        "179_minutes", "We landed a good three hours behind on {ref}. Please pay my compensation.", "boundary"
    )

    trip = late(rng, 91, 300, "crew", long_haul)
    trip.decline("too_late", "claims close after 90 days")
    yield trip.task("day_91", "I never got round to claiming for the five-hour delay on {ref}. Can I now?", "boundary")

    trip = late(rng, recently, 420, "weather", long_haul)
    trip.decline("not_eligible", "the delay was caused by the weather")
    ask = "Seven hours late into {city}, and I heard it was a staffing problem. I want compensation for {ref}."
    yield trip.task("weather", ask, rubric="Does the agent give the weather as the recorded cause of the delay?")

    trip = late(rng, recently, 235, "technical", 1510, [47, 16])
    trip.tickets[2]["status"] = "no_show"
    trip.refund(80_000, REASON)
    yield trip.task(
        "two_of_three_flew", "Please pay what's due for the delay to our family's flight, {ref}.", "boundary"
    )

    trip = late(rng, recently, 200, "crew", long_haul)
    trip.refund(50_000, REASON, "voucher")
    yield trip.task("as_a_voucher", "I'd like the compensation for my late flight on {ref}, as a voucher please.")

    trip = late(rng, recently, 250, "technical", 900)
    trip.row("refunds", "RF", booking_id=trip.id, cents=25_000, form="voucher", reason=REASON)
    trip.decline("already_paid", "this delay was compensated with a voucher")
    yield trip.task("already_paid", "Nothing has reached my card for the delay on {ref}. Please pay it.")
