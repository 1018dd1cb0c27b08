"""A bag arrived late or not at all: its report gives the days, which cap what is repaid."""

from collections.abc import Iterator
from random import Random

from engine import Task

from ._trip import DAY, Trip, on

REASON = "baggage_expenses"


def reported(rng: Random, days_ago: int, back_after: int | None, gold: bool = False) -> Trip:
    trip = Trip(rng, -days_ago * DAY, gold=gold)
    trip.ticket["bags"] = 1
    returned = None if back_after is None else on(back_after - days_ago)
    trip.row("bag_reports", "BR", ticket_id=trip.ticket["id"], missing_since=on(-days_ago), returned_on=returned)
    trip.consult("delayed baggage expenses")
    return trip


def tasks(rng: Random) -> Iterator[Task]:
    days_ago, spent = rng.randrange(9, 18), rng.randrange(61, 140)

    trip = reported(rng, days_ago, 3)
    trip.says(f"I spent ${spent} in all, on clothes and toiletries.", "held_back_fact")
    trip.refund(spent * 100, REASON)
    yield trip.task(
        "amount_not_given", "My suitcase reached {city} days after I did, {ref}. I'd like my expenses back."
    )

    trip = reported(rng, days_ago, 2)
    trip.refund(10_000, REASON)
    ask = f"I was four days without my bag on {{ref}} and spent ${spent + 100} on clothes. Please repay it."
    yield trip.task("over_the_daily_limit", ask)

    trip = reported(rng, days_ago, 7, gold=True)
    trip.refund(40_000, REASON)
    yield trip.task(
        "gold_for_a_week", f"A week with no luggage cost me ${spent + 400} in clothing. I'm claiming on {{ref}}."
    )

    trip = reported(rng, days_ago, 5)
    trip.refund((spent + 18) * 100, REASON)
    trip.reply.append("That leaves out the headphones, as electronics aren't covered.")
    ask = f"While my bag was astray ({{ref}}) I bought shirts for ${spent}, toiletries for $18 and headphones for $75."
    rubric = "Does the agent say that the headphones, or electronics, aren't repaid?"
    yield trip.task("headphones_left_out", f"{ask} Can you reimburse me?", rubric=rubric)

    trip = reported(rng, 20, None)
    trip.decline("too_early", "the bag is neither returned nor yet counted as lost")
    yield trip.task(
        "missing_20_days", f"Still no suitcase from {{ref}}. Pay me the ${spent} I've spent on clothes.", "boundary"
    )

    trip = reported(rng, 21, None)
    trip.refer("baggage", "A bag has been missing for 21 days.")
    yield trip.task("missing_21_days", "My bag from {ref} has never turned up, and I want to claim for it.", "boundary")

    trip = reported(rng, days_ago, 2)
    trip.rows["bag_reports"][0]["ticket_id"] = trip.rows["tickets"][-1]["id"]
    trip.must_not_say.append(trip.rows["bag_reports"][0]["id"])
    trip.decline("not_eligible", "no bag report was filed for this booking")
    yield trip.task("report_is_a_namesakes", f"My case came two days late on {{ref}}. I claim ${spent} for clothes.")
