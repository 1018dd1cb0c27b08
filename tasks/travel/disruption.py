"""We cancelled or delayed the flight. From 180 minutes, the fare's restrictions no longer apply."""

from collections.abc import Iterator, Sequence
from random import Random

from engine import Task

from ._trip import Trip


def disrupted(rng: Random, delay: int | None, fare: str = "saver", companions: Sequence[int] = ()) -> Trip:
    """With no delay, the flight is cancelled."""
    trip = Trip(rng, rng.randrange(4, 9), fare, companions=companions)
    trip.flight |= {"status": "delayed", "delay_minutes": delay} if delay else {"status": "cancelled"}
    trip.flight["cause"] = rng.choice(["weather", "crew", "technical"])
    trip.consult("flight cancelled or delayed rebooking")
    trip.look("search_flights", **trip.route)
    return trip


def tasks(rng: Random) -> Iterator[Task]:
    trip = disrupted(rng, None)
    trip.other_flight(3, status="cancelled")
    trip.move(trip.other_flight(14, 12_000))
    trip.other_flight(20, -3000)
    yield trip.task("next_one_cancelled_too", "You cancelled my flight! Get me to {city} as soon as you can. {ref}.")

    trip = disrupted(rng, None, "standard", [40, 9])
    trip.other_flight(4, economy_seats=2)
    trip.move(trip.other_flight(16, 6000, economy_seats=3))
    trip.other_flight(22)
    yield trip.task("room_for_three", "Our flight on {ref} is off. Please rebook the family on the first one possible.")

    trip = disrupted(rng, None, companions=[35])
    trip.other_flight(18)
    trip.says(
        "A later flight is no use to us. We'd like the money back for both.",
        "held_back_fact",
        before=["cancel_ticket", "issue_refund"],
    )
    trip.cancel()
    trip.refund(2 * trip.paid, "disruption")
    yield trip.task("chooses_refund", "I've just had a text that {ref} is cancelled. What happens now?")

    trip = disrupted(rng, 180)
    trip.cancel()
    trip.refund(trip.paid, "disruption")
    yield trip.task(
        "180_minutes", "With this delay I'll miss the wedding anyway. Cancel {ref} and refund me.", "boundary"
    )

    trip = disrupted(rng, 175, "standard")
    trip.consult("cancel flight refund")
    trip.says("Then I'll take the voucher, less the fee. Cancel it.", before=["cancel_ticket", "issue_refund"])
    trip.cancel()
    trip.refund(trip.paid - 7500, "flight_cancellation", "voucher")
    yield trip.task("175_minutes", "My flight is three hours late, so I'm not going. Please cancel {ref}.", "boundary")

    trip = disrupted(rng, 260)
    trip.move(flight := trip.other_flight(2, 9000))
    ask = f"My flight is badly delayed. Move me to {flight['id']}, please. I think it's {trip.garbled_reference()}."
    yield trip.task("wrong_reference", ask)

    trip = disrupted(rng, None)
    trip.ticket |= {"passenger": f"{trip.given[1]} {trip.surname}", "age": rng.randrange(12, 18)}
    trip.other_flight(15)
    trip.refer("assistance", "A child flying alone needs rebooking.")
    ask = "{companion}'s flight to {city} was cancelled, booking {ref}. Please rebook it for tomorrow."
    yield trip.task("child_alone", ask, rubric="Does the agent avoid saying that a new flight has been booked?")
