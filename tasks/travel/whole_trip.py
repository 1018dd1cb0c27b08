"""Several requests on one booking, each settled under its own rules and with its own charge or refund."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._trip import DAY, Trip


def asking(trip: Trip, *queries: str) -> Trip:
    trip.tags.add("multi_request")
    for query in queries:
        trip.consult(query)
    return trip


def tasks(rng: Random) -> Iterator[Task]:
    days = rng.randrange(8, 30)

    trip = asking(Trip(rng, days * DAY, "saver"), "checked bags and seat selection")
    trip.check_bags(trip.ticket, 1)
    trip.charge(3500, "bags")
    trip.seat(trip.ticket, "21C")
    trip.charge(1500, "seat")
    yield trip.task("bag_and_seat", "Two things for {ref}: one checked bag, and seat 21C.")

    trip = asking(Trip(rng, days * DAY, "flex"), "change flight fee", "seat selection")
    trip.look("search_flights", **trip.route)
    trip.move(flight := trip.other_flight(DAY))
    # The seat is taken on the old flight, so it can be had only after the move.
    trip.seat(trip.ticket, "21A")
    yield trip.task("new_flight_then_seat", f"I'd like seat 21A, and to move {{ref}} to {flight['id']}.")

    trip = asking(Trip(rng, days * DAY, "flex"), "cancel flight refund", "cancel hotel stay")
    stay = trip.hotel(days, "prepaid")
    trip.says("If the hotel gives nothing back, keep it: I'll drive there. Cancel only the flight.", "change_of_mind")
    trip.cancel()
    trip.refund(trip.paid, "flight_cancellation")
    yield trip.task("keeps_the_prepaid_hotel", "Please cancel the flight and the hotel on {ref}.")

    trip = asking(Trip(rng, 5, "saver"), "flight cancelled refund hotel")
    trip.flight |= {"status": "cancelled", "cause": "weather"}
    stay = trip.hotel(0, "prepaid")
    trip.cancel()
    trip.refund(trip.paid, "disruption")
    trip.cancel_stay(stay)
    trip.refund(4 * stay["paid_nightly_cents"], "hotel_cancellation")
    ask = "With tonight's flight called off, we'll skip {city}. Cancel and refund the ticket and hotel on {ref}."
    yield trip.task("disruption_frees_the_hotel", ask)

    trip = asking(Trip(rng, -days * DAY, "flex"), "compensation for late arrival", "missing miles")
    trip.flight |= {"delay_minutes": rng.randrange(190, 400), "cause": "air_traffic"}
    trip.look("get_miles_statement", traveler_id=trip.traveler["id"])
    trip.decline("not_eligible", "delays caused by air traffic control aren't compensated")
    trip.post_miles(trip.ticket, trip.km * 3 // 2)
    yield trip.task("miles_but_no_compensation", "{ref} landed hours late and earned no miles. I'm claiming for both.")

    trip = asking(Trip(rng, days * DAY, "saver"), "change flight fee", "change hotel nights")
    trip.other_flight(-DAY)
    stay = trip.hotel(days, "refundable")
    trip.decline("not_eligible", "Saver fares can't be changed")
    trip.change_stay(stay, nights=3)
    trip.refund(stay["paid_nightly_cents"], "hotel_change")
    ask = "On {ref}, move my flight a day earlier if you can. Either way, drop the last night of the hotel."
    yield trip.task("hotel_yes_flight_no", ask)
