"""The desk's tools for people, engagements and decisions. Time, expenses and billing are in its neighbours."""

from datetime import date
from typing import Annotated, Literal

from msgspec import Meta

from engine import Database, Row, ToolError, tool

from .billing import close_engagement, get_billing, issue_credit_note, issue_invoice, set_rate, write_off_unbilled
from .claims import (
    amend_time_entry,
    delete_time_entry,
    list_expenses,
    list_time_entries,
    log_time,
    review_expense,
    submit_expense,
)
from .preconditions import Cents, active

__all__ = [
    "amend_time_entry",
    "close_engagement",
    "delete_time_entry",
    "get_billing",
    "issue_credit_note",
    "issue_invoice",
    "list_expenses",
    "list_time_entries",
    "log_time",
    "review_expense",
    "set_rate",
    "submit_expense",
    "write_off_unbilled",
]

Percent = Annotated[int, Meta(ge=1, le=100)]
Reason = Literal[
    "not_authorised",
    "not_assigned",
    "daily_limit",
    "too_late",
    "no_receipt",
    "self_approval",
    "over_capacity",
    "no_clearance",
    "credit_hold",
    "above_rate_card",
    "nothing_to_bill",
    "conflict",
    "open_items",
]
Team = Literal["engagement_partner", "finance", "pricing", "resourcing", "risk"]


@tool
def find_employees(db: Database, query: str) -> list[Row]:
    """Find employees by id, email or part of a name. Each comes with all their assignments."""
    found = db.query("select * from employees where instr(lower(id || ' ' || name || ' ' || email), lower(?))", query)
    return [person | {"assignments": db.find("assignments", employee_id=person["id"])} for person in found]


@tool
def find_clients(db: Database, query: str) -> list[Row]:
    """Find clients by id or part of a name."""
    return db.query("select * from clients where instr(lower(id || ' ' || name), lower(?))", query)


@tool
def find_engagements(db: Database, query: str) -> list[Row]:
    """Find engagements by id, or by part of their name or their client's. Each comes with its client's record."""
    found = db.query(
        "select e.* from engagements e join clients c on c.id = client_id"
        " where instr(lower(e.id || ' ' || c.id || ' ' || c.name || ' ' || e.name), lower(?))",
        query,
    )
    return [engagement | {"client": db.get("clients", engagement["client_id"])} for engagement in found]


@tool
def search_conflicts(db: Database, party: str) -> list[Row]:
    """Search the conflicts register by part of a company's name. Expired entries are included."""
    return db.query("select * from conflicts where instr(lower(party), lower(?))", party)


@tool(writes=True)
def open_engagement(
    db: Database, client_id: str, name: str, partner_id: str, budget_cents: Cents, ends_on: date
) -> Row:
    """Open an engagement for an existing client."""
    db.get("clients", client_id)
    active(db, "employees", partner_id)
    if ends_on < db.now.date():
        raise ToolError("The end date has passed.")
    terms = {"name": name, "budget_cents": budget_cents, "ends_on": str(ends_on)}
    return db.insert("engagements", client_id=client_id, partner_id=partner_id, **terms)


@tool(writes=True)
def assign_employee(
    db: Database, employee_id: str, engagement_id: str, percent: Percent, starts_on: date, ends_on: date
) -> Row:
    """Staff an employee on an active engagement for a percentage of their time, both dates included."""
    active(db, "employees", employee_id)
    _check_dates(active(db, "engagements", engagement_id), str(starts_on), str(ends_on))
    terms = {"percent": percent, "starts_on": str(starts_on), "ends_on": str(ends_on)}
    return db.insert("assignments", employee_id=employee_id, engagement_id=engagement_id, **terms)


@tool(writes=True)
def amend_assignment(
    db: Database, assignment_id: str, ends_on: date | None = None, percent: Percent | None = None
) -> Row:
    """Change an assignment's last day, its percentage, or both."""
    assignment = db.get("assignments", assignment_id)
    last_day = str(ends_on or assignment["ends_on"])
    _check_dates(active(db, "engagements", assignment["engagement_id"]), assignment["starts_on"], last_day)
    return db.update("assignments", assignment_id, ends_on=last_day, percent=percent or assignment["percent"])


def _check_dates(engagement: Row, first_day: str, last_day: str) -> None:
    if last_day < first_day:
        raise ToolError("An assignment can't end before it starts.")
    if last_day > engagement["ends_on"]:
        raise ToolError(f"An assignment can't outlast its engagement, which ends on {engagement['ends_on']}.")


@tool(writes=True)
def decline_request(db: Database, requester_id: str, reason: Reason, note: str = "") -> Row:
    """Record that a request was declined, under the id of the employee who made it."""
    db.get("employees", requester_id)
    return db.insert("declines", requester_id=requester_id, reason=reason, note=note)


@tool(writes=True)
def escalate_request(db: Database, requester_id: str, team: Team, note: str) -> Row:
    """Hand a request to the team that decides it. The note says what was asked."""
    db.get("employees", requester_id)
    return db.insert("escalations", requester_id=requester_id, team=team, note=note)
