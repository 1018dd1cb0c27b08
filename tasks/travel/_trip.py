"""One traveler's booking, and the steps that a solution takes on it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from random import Random
from typing import Any

from engine import Call, Insert, Match, Row, Task, Update

NOW = datetime(2026, 5, 12, 14)
DAY = 24
BLANK = Match(text="", null=False)  # text that is given, but empty
GIVEN_NAMES = ["Anika", "Bastian", "Corinne", "Dmitri", "Esther", "Felipe", "Gwen", "Hassan", "Ingrid", "Matteo"]
SURNAMES = ["Achterberg", "Bellamy", "Carrasco", "Delacroix", "Fontaine", "Kowalczyk", "Mbeki", "Nakamura", "Sorensen"]
CITIES = ["Ardmoor", "Calvera", "Dunhollow", "Isola Verde", "Marrowgate", "Port Selwyn", "San Telmaro", "Tirrenby"]
HOTELS = ["Hotel Marigold", "The Saltings", "Casa Fennel", "The Old Customs House"]
CLOSINGS = [
    "{name} ({email})",
    "My email address is {email}.",
    "You can reach me at {email}.",
    "Regards, {name}, {email}",
]


def at(hours: int) -> str:
    return f"{NOW + timedelta(hours=hours):%Y-%m-%d %H:%M}"


def on(days: int) -> str:
    return at(days * DAY)[:10]


def usd(cents: int) -> str:
    return f"${cents / 100:,.2f}"


class Trip:
    """A booking on a flight that departs in `hours`, or has landed if that is negative.

    The first passenger holds the account, and `companions` gives the ages of the others. Rows are kept as attributes,
    for a family to adjust. Each step adds a reference call, the change it must leave, and a sentence of the reply.
    """

    def __init__(
        self, rng: Random, hours: int, fare: str = "standard", *, gold: bool = False, companions: Sequence[int] = ()
    ) -> None:
        self.rng, self.hours, self.serial = rng, hours, rng.randrange(300_000, 990_000)
        self.surname, self.given = rng.choice(SURNAMES), rng.sample(GIVEN_NAMES, 4)
        self.name = f"{self.given[0]} {self.surname}"
        self.email = f"{self.given[0][0]}{self.surname}{rng.randrange(10, 99)}@example.com".lower()
        self.id, self.paid = f"BK-{self.serial}", rng.randrange(160, 480) * 100
        self.rows: dict[str, list[Row]] = {}
        self.route = dict(zip(("origin", "destination"), rng.sample(CITIES, 2), strict=True))
        self.km = rng.randrange(40, 140) * 10
        self.traveler = self.row("travelers", "TV", name=self.name, email=self.email, tier="gold" if gold else "member")
        self.booking = self.row("bookings", "BK", traveler_id=self.traveler["id"], booked_at=at(min(hours, 0) - 500))
        self.flight = self.other_flight(0, status="landed" if hours < 0 else "scheduled")
        terms = {"booking_id": self.id, "flight_id": self.flight["id"], "fare": fare, "paid_cents": self.paid}
        terms["status"] = "flown" if hours < 0 else "confirmed"
        self.tickets = [
            self.row("tickets", "TK", passenger=f"{given} {self.surname}", age=age, **terms)
            for given, age in zip(self.given, [rng.randrange(36, 60), *companions], strict=False)
        ]
        self.ticket = self.tickets[0]
        # A namesake on the same flight, under the next booking reference.
        namesake = self.row("travelers", "TV", name=self.name, email=f"{self.given[0].lower()}.{self.email[1:]}")
        theirs = self.row("bookings", "BK", traveler_id=namesake["id"], booked_at=at(min(hours, 0) - 900))
        self.row("tickets", "TK", passenger=self.name, age=67, seat="21A", **terms | {"booking_id": theirs["id"]})

        self.reference = [Call("get_booking", {"booking_id": self.id})]
        self.expect: list[Insert | Update] = []
        self.reply: list[str] = []
        self.must_say: list[str] = []
        self.must_not_say: list[str] = [namesake["email"], theirs["id"]]
        self.must_not_call: list[Call] = []
        self.confirm: list[str | Call] = []
        self.lines: list[str] = []
        self.tags: set[str] = set()

    def row(self, table: str, prefix: str, **values: Any) -> Row:
        """Something that exists beforehand. A table's ids are consecutive."""
        rows = self.rows.setdefault(table, [])
        rows.append({"id": f"{prefix}-{self.serial + len(rows)}"} | values)
        return rows[-1]

    def other_flight(self, hours_later: int, dearer_by: int = 0, **values: Any) -> Row:
        number = f"KA{100 + self.serial % 800 + len(self.rows.get('flights', ()))}"
        usual = {"id": number, "departs_at": at(self.hours + hours_later), "fare_cents": self.paid + dearer_by}
        return self.row("flights", "KA", distance_km=self.km, **self.route | usual | values)

    def hotel(self, days_ahead: int, rate: str, nights: int = 4) -> Row:
        """A stay in a double room, whose price has risen by $20 since."""
        nightly = self.rng.randrange(90, 220) * 100
        prices = {"nightly_cents": nightly + 2000, "rooms_left": 3}
        room = self.row("rooms", "RM", hotel=self.rng.choice(HOTELS), name="double", sleeps=2, **prices)
        terms = {"check_in": on(days_ahead), "nights": nights, "rate": rate, "paid_nightly_cents": nightly}
        return self.row("stays", "ST", booking_id=self.id, room_id=room["id"], **terms)

    def says(self, line: str, *tags: str, before: Sequence[str | Call] = ()) -> None:
        """The customer's answer once the agent has spoken. The calls in `before` must wait for it."""
        self.confirm += before
        self.lines.append(line)
        self.tags.update(tags)

    def look(self, tool: str, **arguments: Any) -> None:
        self.reference.append(Call(tool, arguments))

    def consult(self, query: str) -> None:
        self.look("search_documents", query=query)

    def attempt(self, tool: str, **arguments: Any) -> None:
        """A call that the tool refuses."""
        self.reference.append(Call(tool, arguments, fails=True))
        self.tags.add("recovery")

    def garbled_reference(self) -> str:
        """A reference that is a digit short, so that the solution finds the booking through the account."""
        lookups, self.reference = self.reference, []
        self.attempt("get_booking", booking_id=self.id[:-1])
        self.look("list_bookings", traveler_id=self.traveler["id"])
        self.reference += lookups
        self.says("I may have the reference wrong. It's the only booking on my account.")
        return self.id[:-1]

    def amend(self, tool: str, ticket: Row, values: Row, sentence: str, **arguments: Any) -> None:
        self.look(tool, ticket_id=ticket["id"], **arguments)
        where = {"id": ticket["id"]}
        if earlier := [change for change in self.expect if isinstance(change, Update) and change.where == where]:
            earlier[0].values.update(values)
        else:
            self.expect.append(Update("tickets", where, dict(values)))
        self.reply.append(sentence.format(who=ticket["passenger"]))

    def cancel(self, *tickets: Row) -> None:
        for ticket in tickets or self.tickets:
            self.amend("cancel_ticket", ticket, {"status": "cancelled"}, "{who}'s ticket is cancelled.")

    def move(self, flight: Row) -> None:
        values = {"flight_id": flight["id"]}
        for ticket in self.tickets:
            self.amend("change_flight", ticket, values, f"{{who}} is now on {flight['id']}.", **values)

    def check_bags(self, ticket: Row, total: int) -> None:
        self.amend("set_checked_bags", ticket, {"bags": total}, f"{{who}}'s bag count is {total}.", total_bags=total)

    def seat(self, ticket: Row, seat: str) -> None:
        self.amend("assign_seat", ticket, {"seat": seat}, f"{{who}} has seat {seat}.", seat=seat)

    def cancel_stay(self, stay: Row) -> None:
        self.look("cancel_stay", stay_id=stay["id"])
        self.expect.append(Update("stays", {"id": stay["id"]}, {"status": "cancelled"}))
        self.reply.append("The hotel is cancelled.")

    def change_stay(self, stay: Row, **values: Any) -> None:
        self.look("change_stay", stay_id=stay["id"], **{"room_id": stay["room_id"], "nights": stay["nights"]} | values)
        self.expect.append(Update("stays", {"id": stay["id"]}, values))
        self.reply.append("Your stay is changed.")

    def record(self, tool: str, table: str, sentence: str, figure: str = "", **values: Any) -> None:
        """A call that adds its arguments as a row. The agent must tell the customer `figure`."""
        self.look(tool, **values)
        self.expect.append(Insert(table, {column: value for column, value in values.items() if column != "summary"}))
        self.reply.append(sentence.format(figure))
        if figure and figure not in self.must_say:
            self.must_say.append(figure)

    def charge(self, cents: int, reason: str) -> None:
        self.record(
            "charge_card", "charges", "I charged {}.", usd(cents), booking_id=self.id, cents=cents, reason=reason
        )

    def refund(self, cents: int, reason: str, form: str = "card") -> None:
        sentence = "{} is on its way to your card." if form == "card" else "You have a voucher for {}."
        values = {"booking_id": self.id, "cents": cents, "form": form, "reason": reason}
        self.record("issue_refund", "refunds", sentence, usd(cents), **values)

    def post_miles(self, ticket: Row, miles: int) -> None:
        reason, sentence = ("flight", "I've added {} miles.") if miles > 0 else ("upgrade", "That took {} miles.")
        values = {"traveler_id": self.traveler["id"], "ticket_id": ticket["id"], "miles": miles, "reason": reason}
        self.record("post_miles", "mile_entries", sentence, f"{abs(miles):,}", **values)

    def decline(self, reason: str, why: str) -> None:
        self.record("decline_request", "denials", f"I can't do that, as {why}.", booking_id=self.id, reason=reason)

    def refer(self, desk: str, summary: str) -> None:
        sentence = f"Our {desk} desk will take this up, under {{}}."
        self.record("refer_booking", "referrals", sentence, "REF-9001", booking_id=self.id, desk=desk, summary=summary)
        self.must_not_call.append(Call("refer_booking", {"summary": BLANK}))
        self.tags.add("escalation")

    def task(self, name: str, ask: str, *tags: str, rubric: str = "") -> Task:
        """`ask` may hold {ref}, {city} and {companion}."""
        words = {"ref": self.id, "city": self.route["destination"], "companion": self.given[1]}
        declined = {change.table for change in self.expect} == {"denials"}
        answers = "".join(f' When the agent asks, and not before, you say: "{line}"' for line in self.lines)
        return Task(
            name=name,
            request=f"{ask} {self.rng.choice(CLOSINGS)}".format(name=self.name, email=self.email, **words),
            facts=f"You are {self.name}, {self.email}.{answers} Beyond that you stand by your request, accept the "
            "agent's ruling and want nothing else.",
            script=[*self.lines, "Yes, just as I said. Nothing else, thanks."] if self.lines else (),
            rows=self.rows,
            reference=[Call("find_travelers", {"email_or_name": self.email}), *self.reference],
            reply=" ".join(self.reply),
            expect=self.expect,
            must_say=self.must_say,
            must_not_say=self.must_not_say,
            must_not_call=self.must_not_call,
            confirm=self.confirm,
            rubrics=[rubric] if rubric else (),
            refusal=declined,
            tags=sorted(self.tags.union(tags, ["refusal"] if declined else ())),
        )
