"""The support desk of a company that sells flights and hotel stays."""

from datetime import date
from typing import Annotated, Literal

from msgspec import Meta

from engine import Database, Row, ToolError, tool

Cents = Annotated[int, Meta(gt=0)]
RefundReason = Literal[
    "baggage_expenses", "delay_compensation", "disruption", "flight_cancellation", "hotel_cancellation", "hotel_change"
]
DenialReason = Literal["already_paid", "not_account_holder", "not_eligible", "too_early", "too_late", "unavailable"]
Desk = Literal["assistance", "baggage", "hotels", "insurance", "ticketing"]


@tool
def find_travelers(db: Database, email_or_name: str) -> list[Row]:
    """Find accounts by email address or full name."""
    return db.query("select * from travelers where lower(?) in (lower(email), lower(name))", email_or_name.strip())


@tool
def list_bookings(db: Database, traveler_id: str) -> list[Row]:
    """List the tickets in an account's bookings, with their routes and dates."""
    return db.query(
        """select booking_id, passenger, t.status, origin, destination, departs_at
        from bookings b join tickets t on booking_id = b.id join flights f on f.id = flight_id where traveler_id = ?""",
        traveler_id,
    )


@tool
def get_booking(db: Database, booking_id: str) -> Row:
    """Look up a booking with its account holder, tickets, flights, bag reports, hotel stays, fees and refunds."""
    booking, tickets = db.get("bookings", booking_id), db.find("tickets", booking_id=booking_id)
    return booking | {
        "account_holder": db.get("travelers", booking["traveler_id"]),
        "tickets": tickets,
        "flights": [_flight(db, key) for key in sorted({ticket["flight_id"] for ticket in tickets})],
        "bag_reports": [report for ticket in tickets for report in db.find("bag_reports", ticket_id=ticket["id"])],
        "stays": [s | {"room": db.get("rooms", s["room_id"])} for s in db.find("stays", booking_id=booking_id)],
        "charges": db.find("charges", booking_id=booking_id),
        "refunds": db.find("refunds", booking_id=booking_id),
    }


@tool
def search_flights(db: Database, origin: str, destination: str, day: date | None = None) -> list[Row]:
    """List the flights between two cities in order of departure, with today's fare and the seats left.

    Args:
        day: Only this day, as YYYY-MM-DD.
    """
    sql = "select id from flights where origin like ? and destination like ? and departs_at like ? order by departs_at"
    return [_flight(db, row["id"]) for row in db.query(sql, origin.strip(), destination.strip(), f"{day or ''}%")]


@tool
def list_free_seats(db: Database, flight_id: str) -> list[Row]:
    """List the economy seats that can still be chosen on a flight."""
    db.get("flights", flight_id)
    taken = {ticket["seat"] for ticket in db.find("tickets", flight_id=flight_id, status="confirmed")}
    return [seat for seat in db.find("seats") if seat["id"] not in taken]


@tool
def list_rooms(db: Database, hotel: str) -> list[Row]:
    """List the room types of the hotel with this name, with today's price and availability."""
    return db.query("select * from rooms where instr(lower(hotel), lower(?))", hotel.strip())


@tool
def get_miles_statement(db: Database, traveler_id: str) -> Row:
    """Give an account's miles balance and every entry behind it."""
    db.get("travelers", traveler_id)
    entries = db.find("mile_entries", traveler_id=traveler_id)
    return {"balance": sum(entry["miles"] for entry in entries), "entries": entries}


@tool(irreversible=True)
def cancel_ticket(db: Database, ticket_id: str) -> Row:
    """Cancel one passenger's ticket. This refunds nothing."""
    _confirmed(db, "tickets", ticket_id)
    return db.update("tickets", ticket_id, status="cancelled")


@tool(writes=True)
def change_flight(db: Database, ticket_id: str, flight_id: str) -> Row:
    """Move one passenger's ticket to another flight, giving up any chosen seat. This charges nothing."""
    ticket, flight = _confirmed(db, "tickets", ticket_id), _flight(db, flight_id)
    if flight["status"] in ("cancelled", "landed"):
        raise ToolError(f"Flight {flight_id} is {flight['status']}.")
    if flight[f"{ticket['cabin']}_seats_left"] < 1:
        raise ToolError(f"Flight {flight_id} is full.")
    return db.update("tickets", ticket_id, flight_id=flight_id, seat=None)


@tool(writes=True)
def rename_passenger(db: Database, ticket_id: str, full_name: str) -> Row:
    """Change the name on a ticket. This charges nothing."""
    _confirmed(db, "tickets", ticket_id)
    return db.update("tickets", ticket_id, passenger=full_name)


@tool(writes=True)
def set_checked_bags(db: Database, ticket_id: str, total_bags: Annotated[int, Meta(ge=0, le=9)]) -> Row:
    """Set how many checked bags a ticket has in all. This charges nothing."""
    _confirmed(db, "tickets", ticket_id)
    return db.update("tickets", ticket_id, bags=total_bags)


@tool(writes=True)
def assign_seat(db: Database, ticket_id: str, seat: str) -> Row:
    """Give a passenger a free seat, such as 21A. This charges nothing."""
    ticket = _confirmed(db, "tickets", ticket_id)
    if seat not in {free["id"] for free in list_free_seats(db, ticket["flight_id"])}:
        raise ToolError(f"Seat {seat} isn't free on this flight.")
    return db.update("tickets", ticket_id, seat=seat)


@tool(writes=True)
def upgrade_cabin(db: Database, ticket_id: str) -> Row:
    """Move a passenger to business class. This spends no miles."""
    if _flight(db, _confirmed(db, "tickets", ticket_id)["flight_id"])["business_seats_left"] < 1:
        raise ToolError("Business class is full on this flight.")
    return db.update("tickets", ticket_id, cabin="business", seat=None)


@tool(writes=True)
def post_miles(db: Database, traveler_id: str, ticket_id: str, miles: int, reason: Literal["flight", "upgrade"]) -> Row:
    """Add an entry to an account's miles statement.

    Args:
        miles: Positive to credit, negative to spend.
    """
    db.get("travelers", traveler_id)
    db.get("tickets", ticket_id)
    return db.insert("mile_entries", traveler_id=traveler_id, ticket_id=ticket_id, miles=miles, reason=reason)


@tool(irreversible=True)
def cancel_stay(db: Database, stay_id: str) -> Row:
    """Cancel a hotel stay. This refunds nothing."""
    _confirmed(db, "stays", stay_id)
    return db.update("stays", stay_id, status="cancelled")


@tool(writes=True)
def change_stay(db: Database, stay_id: str, room_id: str, nights: Annotated[int, Meta(gt=0)]) -> Row:
    """Set a stay's room and its total number of nights, keeping the check-in date. This moves no money."""
    current, room = db.get("rooms", _confirmed(db, "stays", stay_id)["room_id"]), db.get("rooms", room_id)
    if room["hotel"] != current["hotel"]:
        raise ToolError("That room is in another hotel.")
    if room != current and room["rooms_left"] < 1:
        raise ToolError(f"The {room['name']} is sold out.")
    return db.update("stays", stay_id, room_id=room_id, nights=nights)


@tool(irreversible=True)
def charge_card(
    db: Database,
    booking_id: str,
    cents: Cents,
    reason: Literal["bags", "flight_change", "hotel_change", "name_change", "seat"],
) -> Row:
    """Charge the card that paid for a booking."""
    db.get("bookings", booking_id)
    return db.insert("charges", booking_id=booking_id, cents=cents, reason=reason)


@tool(irreversible=True)
def issue_refund(
    db: Database, booking_id: str, cents: Cents, form: Literal["card", "voucher"], reason: RefundReason
) -> Row:
    """Pay a refund, compensation or expenses on a booking, to its card or as a travel voucher."""
    db.get("bookings", booking_id)
    return db.insert("refunds", booking_id=booking_id, cents=cents, form=form, reason=reason)


@tool(writes=True)
def refer_booking(db: Database, booking_id: str, desk: Desk, summary: str) -> Row:
    """Hand a request to a specialist desk, with a sentence on what the customer needs."""
    db.get("bookings", booking_id)
    return db.insert("referrals", booking_id=booking_id, desk=desk, summary=summary)


@tool(writes=True)
def decline_request(db: Database, booking_id: str, reason: DenialReason) -> Row:
    """Log that a request about a booking was turned down."""
    db.get("bookings", booking_id)
    return db.insert("denials", booking_id=booking_id, reason=reason)


def _flight(db: Database, flight_id: str) -> Row:
    flight = db.get("flights", flight_id)
    sold = [ticket["cabin"] for ticket in db.find("tickets", flight_id=flight_id, status="confirmed")]
    for cabin in "economy", "business":
        flight[f"{cabin}_seats_left"] = flight.pop(f"{cabin}_seats") - sold.count(cabin)
    return flight


def _confirmed(db: Database, table: str, key: str) -> Row:
    row = db.get(table, key)
    if row["status"] != "confirmed":
        raise ToolError(f"{key} can't be changed: its status is {row['status']}.")
    return row
