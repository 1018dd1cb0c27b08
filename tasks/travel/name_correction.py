"""The name on a ticket is wrong: a typo, a new legal name, or another person altogether."""

from collections.abc import Iterator
from random import Random

from engine import Match, Row, Task

from ._trip import SURNAMES, Trip


def named(rng: Random, hours: int, gold: bool = False) -> Trip:
    trip = Trip(rng, hours, "saver", gold=gold, companions=[rng.randrange(25, 60)])
    trip.consult("correct passenger name")
    return trip


def misspell(ticket: Row) -> str:
    """Drop a letter from the ticket, and give the right name."""
    right: str = ticket["passenger"]
    ticket["passenger"] = right[:-3] + right[-2:]
    return right


def rename(trip: Trip, name: str) -> None:
    sentence = f"The ticket now reads {name}."
    trip.amend("rename_passenger", trip.tickets[1], {"passenger": Match(text=name)}, sentence, full_name=name)


def new_surname(trip: Trip) -> str:
    return trip.rng.choice([surname for surname in SURNAMES if surname != trip.surname])


def tasks(rng: Random) -> Iterator[Task]:
    trip = named(rng, 24)
    rename(trip, right := misspell(trip.tickets[1]))
    yield trip.task("typo_24_hours", f"I mistyped a name on {{ref}}. It should be {right}.", "boundary")

    trip = named(rng, 23)
    right = misspell(trip.tickets[1])
    trip.refer("ticketing", f"A misspelt name should read {right}.")
    yield trip.task(
        "typo_23_hours", f"We fly tomorrow and {right} is misspelled on {{ref}}. Please fix it!", "boundary"
    )

    trip = named(rng, rng.randrange(100, 900), gold=True)
    rename(trip, married := f"{trip.given[1]} {new_surname(trip)}")
    trip.charge(4000, "name_change")
    yield trip.task(
        "married", f"{{companion}} got married, and the new passport says {married}. Please update {{ref}}."
    )

    trip = named(rng, rng.randrange(100, 900))
    trip.says("It's a different person: a cousin with the same first name is coming instead.", "held_back_fact")
    trip.decline("not_eligible", "a ticket can't be transferred to another person")
    ask = f"The second ticket on {{ref}} needs to say {{companion}} {new_surname(trip)}."
    yield trip.task("really_a_transfer", ask)

    trip = named(rng, 10)
    trip.decline("not_eligible", "a ticket can't be transferred to another person")
    yield trip.task(
        "last_minute_transfer", "{companion} is stuck at work. Give that seat on {ref} to my friend Jo Tull."
    )

    trip = named(rng, rng.randrange(100, 900))
    trip.must_not_say.append(trip.email)  # the holder's, which would pass the check
    trip.name, trip.email = misspell(trip.tickets[1]), f"{trip.given[1].lower()}{rng.randrange(100, 999)}@example.com"
    trip.says(f"That's my own address. {trip.given[0]} holds the account, and isn't here.")
    trip.decline("not_account_holder", "only the account holder can change a booking")
    ask = f"{trip.given[0]} made booking {{ref}} on their account and misspelled my name. It's {trip.name}."
    yield trip.task("asked_by_a_passenger", ask)
