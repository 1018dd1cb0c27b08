"""Miles didn't post: the distance, fare and tier give the number, and the flight's date whether they can be claimed."""

from collections.abc import Iterator, Sequence
from random import Random

from engine import Task

from ._trip import DAY, Trip


def flown(rng: Random, days_ago: int, fare: str, gold: bool = False, companions: Sequence[int] = ()) -> Trip:
    trip = Trip(rng, -days_ago * DAY, fare, gold=gold, companions=companions)
    trip.row("mile_entries", "ML", traveler_id=trip.traveler["id"], miles=rng.randrange(20, 90) * 100, reason="bonus")
    trip.consult("missing miles")
    trip.look("get_miles_statement", traveler_id=trip.traveler["id"])
    return trip


def tasks(rng: Random) -> Iterator[Task]:
    trip = flown(rng, 3, "saver")
    trip.post_miles(trip.ticket, trip.km // 2)
    yield trip.task(
        "saver_day_3", "Saturday's flight, {ref}, hasn't earned me any miles. Can you add them?", "boundary"
    )

    trip = flown(rng, 2, "standard")
    trip.decline("too_early", "miles can take 3 days to post by themselves")
    yield trip.task("day_2", "I flew to {city} on Sunday and my balance hasn't moved. Please credit {ref}.", "boundary")

    trip = flown(rng, 180, "flex", gold=True)
    trip.post_miles(trip.ticket, trip.km * 3)
    yield trip.task("gold_flex_day_180", "Going through my statement, I see no miles for {ref} last fall.", "boundary")

    trip = flown(rng, 181, "flex")
    trip.decline("too_late", "miles must be claimed within 180 days")
    yield trip.task("day_181", "You still owe me the miles for November's trip to {city}, {ref}.", "boundary")

    trip = flown(rng, rng.randrange(10, 100), "standard", gold=True, companions=[45, 11])
    trip.post_miles(trip.ticket, trip.km * 2)
    yield trip.task("family_booking", "Three of us flew on {ref} and I got no miles. Please post what I'm due.")

    trip = flown(rng, rng.randrange(10, 100), "saver")
    earned = {"ticket_id": trip.ticket["id"], "miles": trip.km // 2, "reason": "flight"}
    trip.row("mile_entries", "ML", traveler_id=trip.traveler["id"], **earned)
    trip.decline("already_paid", f"its {trip.km // 2} miles are on your statement: Saver fares earn half the distance")
    ask = f"{{ref}} was {trip.km} km, but I can't find {trip.km} miles on my account. Add them, please."
    yield trip.task(
        "already_credited", ask, rubric="Does the agent explain that a Saver fare earns miles at half the rate?"
    )

    trip = flown(rng, rng.randrange(10, 100), "flex")
    trip.ticket["status"] = "no_show"
    trip.decline("not_eligible", "the ticket wasn't flown")
    yield trip.task("no_show", "I paid full fare for {ref}, so I'd like the miles for it.")
