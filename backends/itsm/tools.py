"""The desk's tools for people and their access. Services, devices and licences are in its neighbours."""

from datetime import date
from typing import Literal

from engine import Database, Row, ToolError, tool

from .inventory import (
    assign_licence,
    find_products,
    issue_asset,
    list_stock,
    release_licence,
    secure_device,
    set_asset_status,
)
from .operations import (
    claim_vendor_credit,
    decide_change,
    find_changes,
    find_incidents,
    find_services,
    get_downtime,
    open_incident,
    raise_change,
    set_incident_priority,
    set_incident_status,
    transfer_service,
)

__all__ = [
    "assign_licence",
    "claim_vendor_credit",
    "decide_change",
    "find_changes",
    "find_incidents",
    "find_products",
    "find_services",
    "get_downtime",
    "issue_asset",
    "list_stock",
    "open_incident",
    "raise_change",
    "release_licence",
    "secure_device",
    "set_asset_status",
    "set_incident_priority",
    "set_incident_status",
    "transfer_service",
]

Reason = Literal[
    "not_authorised",
    "no_approval",
    "within_sla",
    "waiting_on_user",
    "too_late",
    "duplicate",
    "short_notice",
    "change_freeze",
    "window_taken",
    "failed_verification",
    "banned_software",
]
Queue = Literal["security", "incident_manager", "change_board", "procurement", "legal"]


@tool
def find_users(db: Database, query: str) -> list[Row]:
    """Find users by id, email or part of a name."""
    return db.query("select * from users where instr(lower(id || ' ' || email || ' ' || name), lower(?))", query)


@tool
def get_user_records(db: Database, user_id: str) -> Row:
    """Get a user with their access grants, approvals, assets, licences, account recoveries and owned services."""
    user = db.get("users", user_id)
    held = {table: db.find(table, user_id=user_id) for table in ("grants", "approvals", "assets", "recoveries")}
    licences = "select l.*, name from licences l join products p on p.id = product_id where user_id = ?"
    return user | held | {"licences": db.query(licences, user_id), "services": db.find("services", owner_id=user_id)}


@tool(writes=True)
def grant_access(
    db: Database, user_id: str, service_id: str, role: Literal["read", "write", "admin"], expires_on: date | None = None
) -> Row:
    """Give a user a role on a service, in place of any they hold there. Without a date it never expires."""
    _check_enabled(db, user_id)
    db.get("services", service_id)
    expiry = str(expires_on) if expires_on else None
    if held := db.find("grants", user_id=user_id, service_id=service_id):
        return db.update("grants", held[0]["id"], role=role, expires_on=expiry)
    return db.insert("grants", user_id=user_id, service_id=service_id, role=role, expires_on=expiry)


@tool(writes=True)
def revoke_access(db: Database, grant_id: str) -> Row:
    """Remove one access grant."""
    return db.delete("grants", grant_id)


@tool(irreversible=True)
def recover_account(db: Database, user_id: str, action: Literal["unlock", "reset_password", "reset_mfa"]) -> Row:
    """Unlock an account. A reset also voids the password or authenticator, and sends a link to set a new one."""
    _check_enabled(db, user_id)
    db.update("users", user_id, account="active")
    return db.insert("recoveries", user_id=user_id, action=action, day=str(db.now.date()))


@tool(writes=True)
def record_last_day(db: Database, user_id: str, last_day: date) -> Row:
    """Record a leaver's last day of work. Nothing else follows from it automatically."""
    return db.update("users", user_id, last_day=str(last_day))


@tool(irreversible=True)
def disable_account(db: Database, user_id: str) -> Row:
    """Disable an account for good. Its grants, licences and assets stay as they are."""
    _check_enabled(db, user_id)
    return db.update("users", user_id, account="disabled")


@tool(writes=True)
def deny_request(db: Database, requester_id: str, reason: Reason, note: str = "") -> Row:
    """Log a denial, under the id of the user who wrote in."""
    return db.insert("denials", requester_id=db.get("users", requester_id)["id"], reason=reason, note=note)


@tool(writes=True)
def refer_request(db: Database, requester_id: str, queue: Queue, note: str) -> Row:
    """Pass a request to a second-line queue, under the id of the user who wrote in, with a note of what is needed."""
    return db.insert("referrals", requester_id=db.get("users", requester_id)["id"], queue=queue, note=note)


def _check_enabled(db: Database, user_id: str) -> None:
    if db.get("users", user_id)["account"] == "disabled":
        raise ToolError(f"The account of {user_id} is disabled.")
