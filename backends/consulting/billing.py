"""What clients are charged: rates, invoices, credits and write-offs."""

from datetime import date
from typing import Literal

from engine import Database, Row, ToolError, tool

from .preconditions import Cents, active


@tool
def get_billing(db: Database, engagement_id: str) -> Row:
    """Get the rate card, and an engagement's agreed rates, time entries, expenses, invoices and credit notes."""
    db.get("engagements", engagement_id)
    time = "select t.*, grade from time_entries t join employees e on e.id = employee_id where engagement_id = ?"
    invoices = db.find("invoices", engagement_id=engagement_id)
    return {
        "rate_card": db.find("rate_card"),
        "agreed_rates": db.find("rates", engagement_id=engagement_id),
        "time_entries": db.query(time, engagement_id),
        "expenses": db.find("expenses", engagement_id=engagement_id),
        "invoices": [row | {"credit_notes": db.find("credit_notes", invoice_id=row["id"])} for row in invoices],
    }


@tool(writes=True)
def set_rate(
    db: Database, engagement_id: str, grade: Literal["analyst", "consultant", "manager", "partner"], hourly_cents: Cents
) -> Row:
    """Set the hourly rate that an active engagement bills for one grade, replacing any rate agreed before."""
    active(db, "engagements", engagement_id)
    if db.find("rates", engagement_id=engagement_id, grade=grade):
        return db.update("rates", (engagement_id, grade), hourly_cents=hourly_cents)
    return db.insert("rates", engagement_id=engagement_id, grade=grade, hourly_cents=hourly_cents)


@tool(irreversible=True)
def issue_invoice(db: Database, engagement_id: str, cents: Cents, due_on: date, po_number: str | None = None) -> Row:
    """Send the client an invoice dated today, and mark the engagement's approved time and expenses as invoiced."""
    engagement = active(db, "engagements", engagement_id)
    if db.get("clients", engagement["client_id"])["needs_po"] and not po_number:
        raise ToolError("This client accepts no invoice without a purchase order number.")
    _settle(db, engagement_id, "invoiced")
    terms = {"issued_on": str(db.now.date()), "due_on": str(due_on), "po_number": po_number or None}
    return db.insert("invoices", engagement_id=engagement_id, cents=cents, **terms)


@tool(irreversible=True)
def issue_credit_note(db: Database, invoice_id: str, cents: Cents, reason: Literal["billing_error", "goodwill"]) -> Row:
    """Send the client a credit against an invoice."""
    credited = sum(credit["cents"] for credit in db.find("credit_notes", invoice_id=invoice_id))
    if credited + cents > db.get("invoices", invoice_id)["cents"]:
        raise ToolError("Credits can't exceed the invoice.")
    return db.insert("credit_notes", invoice_id=invoice_id, cents=cents, reason=reason)


@tool(irreversible=True)
def write_off_unbilled(db: Database, engagement_id: str) -> list[Row]:
    """Write off all of an active engagement's approved time and expenses, so that they are never billed."""
    active(db, "engagements", engagement_id)
    return _settle(db, engagement_id, "written_off")


@tool(irreversible=True)
def close_engagement(db: Database, engagement_id: str) -> Row:
    """Close an engagement. Nothing can be booked, billed or written off on it afterwards."""
    active(db, "engagements", engagement_id)
    return db.update("engagements", engagement_id, status="closed")


def _settle(db: Database, engagement_id: str, status: str) -> list[Row]:
    return [
        db.update(table, item["id"], status=status)
        for table in ("time_entries", "expenses")
        for item in db.find(table, engagement_id=engagement_id, status="approved")
    ]
