"""Running services: their incidents, changes and downtime."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal

from msgspec import Meta

from engine import Database, Row, ToolError, tool

Priority = Literal["P1", "P2", "P3", "P4"]


@tool
def find_services(db: Database, query: str) -> list[Row]:
    """Find services by id or part of a name."""
    return db.query("select * from services where instr(lower(id || ' ' || name), lower(?))", query)


@tool(writes=True)
def transfer_service(db: Database, service_id: str, owner_id: str) -> Row:
    """Give a service a new owner."""
    db.get("users", owner_id)
    return db.update("services", service_id, owner_id=owner_id)


@tool
def find_incidents(db: Database, any_id: str) -> list[Row]:
    """Find incidents, resolved ones too, by the id of a service, a reporter, or an incident (it and its children)."""
    return db.query("select * from incidents where ? in (id, parent_id, service_id, reporter_id)", any_id)


@tool(writes=True)
def open_incident(
    db: Database, service_id: str, reporter_id: str, summary: str, priority: Priority, parent_id: str | None = None
) -> Row:
    """Open an incident. `parent_id` links it to an earlier incident about the same fault."""
    db.get("services", service_id)
    db.get("users", reporter_id)
    if parent_id and db.get("incidents", parent_id)["service_id"] != service_id:
        raise ToolError("A parent incident must be on the same service.")
    details = {"summary": summary, "priority": priority, "parent_id": parent_id or None, "opened_at": _stamp(db.now)}
    return db.insert("incidents", service_id=service_id, reporter_id=reporter_id, **details)


@tool(writes=True)
def set_incident_priority(db: Database, incident_id: str, priority: Priority) -> Row:
    """Change an unresolved incident's priority. P1 is the most urgent."""
    if db.get("incidents", incident_id)["status"] == "resolved":
        raise ToolError(f"{incident_id} is resolved.")
    return db.update("incidents", incident_id, priority=priority)


@tool(writes=True)
def set_incident_status(
    db: Database,
    incident_id: str,
    status: Literal["open", "waiting_on_user", "resolved"],
    resolution: Literal["fixed", "workaround", "withdrawn"] | None = None,
) -> Row:
    """Resolve, reopen or pause one incident. Its children are not affected."""
    if db.get("incidents", incident_id)["status"] == status:
        raise ToolError(f"{incident_id} is already {status}.")
    if (status == "resolved") != bool(resolution):
        raise ToolError("Give a resolution when you resolve an incident, and only then.")
    resolved_at = _stamp(db.now) if resolution else None
    return db.update("incidents", incident_id, status=status, resolution=resolution, resolved_at=resolved_at)


@tool
def find_changes(db: Database, any_id: str) -> list[Row]:
    """Find changes by the id of a change, a service, or the user who raised them."""
    return db.query("select * from changes where ? in (id, service_id, requester_id)", any_id)


@tool(writes=True)
def raise_change(
    db: Database,
    service_id: str,
    requester_id: str,
    summary: str,
    kind: Literal["standard", "normal", "emergency"],
    day: date,
    start_hour: Annotated[int, Meta(ge=0, le=23)],
    hours: Annotated[int, Meta(ge=1, le=24)],
    rollback_plan: str | None = None,
) -> Row:
    """Book a window of `hours` for a change, from `start_hour` UTC. It stays pending until it is decided."""
    db.get("services", service_id)
    db.get("users", requester_id)
    if not 0 <= (day - db.now.date()).days <= 365:
        raise ToolError("A window must be within the next 365 days.")
    start = datetime.combine(day, time(start_hour))
    window = {"starts_at": _stamp(start), "ends_at": _stamp(start + timedelta(hours=hours))}
    details = {"summary": summary, "kind": kind, "rollback_plan": rollback_plan}
    return db.insert("changes", service_id=service_id, requester_id=requester_id, **details, **window)


@tool(irreversible=True)
def decide_change(
    db: Database, change_id: str, user_id: str, decision: Literal["approved", "rejected", "cancelled"]
) -> Row:
    """Approve or reject a pending change, or cancel a pending or approved one, in the name of the user who asked."""
    db.get("users", user_id)
    status = db.get("changes", change_id)["status"]
    if status != "pending" and (status, decision) != ("approved", "cancelled"):
        raise ToolError(f"{change_id} is already {status}.")
    return db.update("changes", change_id, status=decision, decided_by=user_id)


@tool
def get_downtime(db: Database, service_id: str) -> Row:
    """Get a service with its outages, and the credits claimed from its vendor so far."""
    history = {table: db.find(table, service_id=service_id) for table in ("outages", "credit_claims")}
    return db.get("services", service_id) | history


@tool(irreversible=True)
def claim_vendor_credit(
    db: Database,
    service_id: str,
    month: Annotated[str, Meta(pattern=r"^\d{4}-\d{2}$")],
    cents: Annotated[int, Meta(gt=0)],
) -> Row:
    """Send a service's vendor a claim for one month's downtime. The month is written YYYY-MM."""
    if cents > (db.get("services", service_id)["vendor_monthly_cents"] or 0):
        raise ToolError("A claim can't exceed the vendor's monthly fee.")
    return db.insert("credit_claims", service_id=service_id, month=month, cents=cents)


def _stamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"
