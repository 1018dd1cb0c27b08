"""What employees claim: time and expenses."""

from datetime import date
from typing import Annotated, Literal

from msgspec import Meta

from engine import Database, Row, ToolError, tool

from .preconditions import Cents, active

Hours = Annotated[float, Meta(gt=0, le=24)]


@tool
def list_time_entries(db: Database, employee_id: str) -> list[Row]:
    """List an employee's time entries on all engagements."""
    return db.find("time_entries", employee_id=employee_id)


@tool(writes=True)
def log_time(db: Database, employee_id: str, engagement_id: str, worked_on: date, hours: Hours) -> Row:
    """Add a time entry to an active engagement."""
    claim = _claim(db, employee_id, engagement_id, worked_on)
    return db.insert("time_entries", **claim, worked_on=str(worked_on), hours=hours)


@tool(writes=True)
def amend_time_entry(db: Database, entry_id: str, hours: Hours | None = None, engagement_id: str | None = None) -> Row:
    """Change a time entry's hours, or move it to another engagement. Its status stays as it is."""
    entry = _unbilled(db, entry_id)
    engagement = active(db, "engagements", engagement_id or entry["engagement_id"])
    return db.update("time_entries", entry_id, hours=hours or entry["hours"], engagement_id=engagement["id"])


@tool(irreversible=True)
def delete_time_entry(db: Database, entry_id: str) -> Row:
    """Delete a time entry for good."""
    _unbilled(db, entry_id)
    return db.delete("time_entries", entry_id)


@tool
def list_expenses(db: Database, employee_id: str) -> list[Row]:
    """List the expenses that an employee has claimed."""
    return db.find("expenses", employee_id=employee_id)


@tool(writes=True)
def submit_expense(
    db: Database,
    employee_id: str,
    engagement_id: str,
    category: Literal["meal", "hotel", "mileage", "flight"],
    spent_on: date,
    cents: Cents,
    note: str = "",
) -> Row:
    """Submit an expense on an active engagement, for one of its leads to review. `cents` is the amount to repay."""
    claim = _claim(db, employee_id, engagement_id, spent_on)
    return db.insert("expenses", **claim, category=category, spent_on=str(spent_on), cents=cents, note=note)


@tool(irreversible=True)
def review_expense(db: Database, expense_id: str, reviewer_id: str, decision: Literal["approved", "rejected"]) -> Row:
    """Approve a submitted expense, which repays the claimant, or reject it."""
    active(db, "employees", reviewer_id)
    if (status := db.get("expenses", expense_id)["status"]) != "submitted":
        raise ToolError(f"{expense_id} is already {status}.")
    return db.update("expenses", expense_id, status=decision, reviewer_id=reviewer_id)


def _claim(db: Database, employee_id: str, engagement_id: str, day: date) -> Row:
    active(db, "employees", employee_id)
    active(db, "engagements", engagement_id)
    if day > db.now.date():
        raise ToolError("That day is in the future.")
    return {"employee_id": employee_id, "engagement_id": engagement_id}


def _unbilled(db: Database, entry_id: str) -> Row:
    entry = db.get("time_entries", entry_id)
    if entry["status"] in ("invoiced", "written_off"):
        raise ToolError(f"{entry_id} is locked: it has been {entry['status']}.")
    return entry
