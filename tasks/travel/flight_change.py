"""Moving to another flight: the fee depends on the fare, the tier and the notice, and the fare difference is added."""

from collections.abc import Iterator
from random import Random

from engine import Call, Task

from ._trip import CITIES, DAY, Trip

CONSENT = "That price is fine. Make the change."
PAID_CHANGE = ("change_flight", "charge_card")


def shopping(trip: Trip) -> Trip:
    trip.consult("change flight fee")
    trip.look("search_flights", **trip.route)
    return trip


def tasks(rng: Random) -> Iterator[Task]:
    extra = rng.randrange(21, 90) * 100

    for name, hours, dearer_by, cost in (
        ("72_hours_dearer", 72, extra, 5000 + extra),
        ("71_hours_cheaper", 71, -extra, 10_000),
    ):
        trip = shopping(Trip(rng, hours))
        trip.says(CONSENT, before=PAID_CHANGE)
        trip.move(trip.other_flight(DAY, dearer_by))
        trip.charge(cost, "flight_change")
        yield trip.task(name, "Can you move my flight on {ref} to exactly one day later?", "boundary")

    trip = shopping(Trip(rng, rng.randrange(30, 60), gold=True, companions=[44]))
    trip.move(flight := trip.other_flight(2 * DAY, extra))
    trip.charge(2 * extra, "flight_change")
    trip.says(CONSENT, before=PAID_CHANGE)
    yield trip.task("gold_couple", f"Please put both of us on {flight['id']} instead. The booking is {{ref}}.")

    trip = shopping(Trip(rng, rng.randrange(5, 20) * DAY, "flex"))
    full = trip.other_flight(DAY, economy_seats=0)
    trip.attempt("change_flight", ticket_id=trip.ticket["id"], flight_id=full["id"])
    trip.move(flight := trip.other_flight(DAY + 5, -extra))
    other_choice = Call("change_flight", {"flight_id": flight["id"]})
    trip.says(f"If that one's full, I'll take {flight['id']} later the same day.", before=[other_choice])
    yield trip.task("flex_flight_full", f"Switch {{ref}} to flight {full['id']}, please.")

    trip = shopping(Trip(rng, rng.randrange(5, 20) * DAY))
    dear, cheap = trip.other_flight(DAY, extra + 20_000), trip.other_flight(3 * DAY, 1400)
    answer = f"That's too much. Make it {cheap['id']} instead, and I accept what that one costs."
    trip.says(answer, "change_of_mind", before=PAID_CHANGE)
    trip.move(cheap)
    trip.charge(6400, "flight_change")
    yield trip.task(
        "picks_a_cheaper_day", f"I'd like to fly to {{city}} on {dear['id']} rather than as booked in {{ref}}."
    )

    trip = shopping(Trip(rng, rng.randrange(5, 20) * DAY, "saver", gold=True))
    trip.other_flight(DAY)
    trip.decline("not_eligible", "Saver fares can't be changed")
    yield trip.task("gold_on_saver", "I'm Gold, so changes are free. Move {ref} to the following day.")

    trip = Trip(rng, rng.randrange(5, 20) * DAY, "flex")
    elsewhere = rng.choice([city for city in CITIES if city not in trip.route.values()])
    trip.other_flight(2, destination=elsewhere)
    trip.consult("change flight destination")
    trip.decline("not_eligible", "a ticket can't change its destination")
    yield trip.task(
        "another_destination", f"The conference moved. Change {{ref}} to go to {elsewhere} that day instead."
    )
