"""What a customer service agent of an auto insurer can do."""

from datetime import date
from typing import Annotated, Literal

from msgspec import Meta

from engine import Database, Row, ToolError, tool

Cents = Annotated[int, Meta(gt=0)]
CentsOrZero = Annotated[int, Meta(ge=0)]
Coverage = Literal["liability", "full"]
Deductible = Literal[25000, 50000, 100000, 200000]
DenialReason = Literal[
    "duplicate",
    "excluded_driver",
    "extension_limit",
    "identity_not_verified",
    "invalid_license",
    "last_vehicle",
    "lender_requirement",
    "not_covered",
    "not_eligible",
    "not_policyholder",
    "nothing_due",
    "open_claim",
    "too_late",
    "vehicle_limit",
    "waiver_used",
    "weather_hold",
]


def _require_active(db: Database, policy_id: str) -> None:
    if (status := db.get("policies", policy_id)["status"]) != "active":
        raise ToolError(f"Policy {policy_id} is {status}.")


def _require_insured(db: Database, vehicle_id: str) -> None:
    vehicle = db.get("vehicles", vehicle_id)
    if vehicle["ends_on"]:
        raise ToolError(f"Vehicle {vehicle_id} was removed on {vehicle['ends_on']}.")
    _require_active(db, vehicle["policy_id"])


def _open_invoice(db: Database, invoice_id: str) -> Row:
    invoice = db.get("invoices", invoice_id)
    if invoice["status"] != "open":
        raise ToolError(f"Invoice {invoice_id} is already paid.")
    return invoice


def _terms(coverage: Coverage, deductible_cents: int | None) -> Row:
    if (coverage == "full") != (deductible_cents is not None):
        raise ToolError("Full coverage needs a deductible, and liability coverage takes none.")
    return {"coverage": coverage, "deductible_cents": deductible_cents}


@tool
def find_customers(db: Database, name_or_email: str) -> list[Row]:
    """Find customers, with their policies, by full name or email address."""
    found = db.query("select * from customers where lower(?) in (lower(name), email)", name_or_email.strip())
    return [customer | {"policies": db.find("policies", customer_id=customer["id"])} for customer in found]


@tool
def get_policy(db: Database, policy_id: str) -> Row:
    """Look up a policy with its customer, vehicles, drivers and discounts. A vehicle with `ends_on` was removed."""
    policy = db.get("policies", policy_id)
    return policy | {
        "customer": db.get("customers", policy["customer_id"]),
        "vehicles": db.query("select * from vehicles join vin_records using (vin) where policy_id = ?", policy_id),
        "drivers": db.query(
            "select * from drivers join driving_records using (license) where policy_id = ?", policy_id
        ),
        "discounts": db.find("discounts", policy_id=policy_id),
    }


@tool
def get_billing(db: Database, policy_id: str) -> Row:
    """List a policy's invoices and refunds, and its customer's payment methods."""
    return {
        "payment_methods": db.find("payment_methods", customer_id=db.get("policies", policy_id)["customer_id"]),
        "invoices": db.find("invoices", policy_id=policy_id),
        "refunds": db.find("refunds", policy_id=policy_id),
    }


@tool
def list_claims(db: Database, policy_id: str) -> list[Row]:
    """List a policy's claims, each with the payments made on it."""
    claims = db.query("select c.* from claims c join vehicles v on v.id = vehicle_id where policy_id = ?", policy_id)
    return [claim | {"payments": db.find("claim_payments", claim_id=claim["id"])} for claim in claims]


@tool
def lookup_vin(db: Database, vin: str) -> list[Row]:
    """Search the vehicle registry for a VIN's model, value and title."""
    return db.find("vin_records", vin=vin.upper())


@tool
def lookup_license(db: Database, license: str) -> list[Row]:
    """Search the state's driving records by license number."""
    return db.find("driving_records", license=license.upper())


@tool(writes=True)
def add_vehicle(
    db: Database,
    policy_id: str,
    vin: str,
    starts_on: date,
    financed: bool,
    coverage: Coverage,
    deductible_cents: Deductible | None = None,
) -> Row:
    """Insure a vehicle on an active policy.

    Args:
        financed: Whether it has a loan or a lease.
        deductible_cents: For full coverage only.
    """
    _require_active(db, policy_id)
    db.get("vin_records", vin)
    if db.find("vehicles", vin=vin, ends_on=None):
        raise ToolError("That vehicle is already insured.")
    terms = _terms(coverage, deductible_cents)
    return db.insert("vehicles", policy_id=policy_id, vin=vin, starts_on=str(starts_on), financed=financed, **terms)


@tool(irreversible=True)
def remove_vehicle(db: Database, vehicle_id: str, ends_on: date) -> Row:
    """End a vehicle's coverage."""
    _require_insured(db, vehicle_id)
    return db.update("vehicles", vehicle_id, ends_on=str(ends_on))


@tool(writes=True)
def set_coverage(db: Database, vehicle_id: str, coverage: Coverage, deductible_cents: Deductible | None = None) -> Row:
    """Change a vehicle's coverage or deductible.

    Args:
        deductible_cents: For full coverage only.
    """
    _require_insured(db, vehicle_id)
    return db.update("vehicles", vehicle_id, **_terms(coverage, deductible_cents))


@tool(writes=True)
def add_driver(
    db: Database, policy_id: str, license: str, rating: Literal["standard", "youthful", "surcharged"]
) -> Row:
    """List a driver on an active policy, by license number."""
    _require_active(db, policy_id)
    db.get("driving_records", license)
    if db.find("drivers", policy_id=policy_id, license=license):
        raise ToolError("That driver is already listed.")
    return db.insert("drivers", policy_id=policy_id, license=license, rating=rating)


@tool(writes=True)
def apply_discount(
    db: Database,
    policy_id: str,
    kind: Literal["good_student", "safety_course", "low_mileage"],
    percent: Annotated[int, Meta(gt=0, le=100)],
) -> Row:
    """Add a discount to an active policy, from its next bill."""
    _require_active(db, policy_id)
    return db.insert("discounts", policy_id=policy_id, kind=kind, percent=percent)


@tool(writes=True)
def file_claim(
    db: Database,
    vehicle_id: str,
    kind: Literal["collision", "comprehensive", "glass_repair", "glass_replacement"],
    loss_on: date,
    deductible_cents: CentsOrZero,
    queue: Literal["standard", "express", "injury", "investigation"],
    description: str,
) -> Row:
    """Open a claim for a loss to an insured vehicle."""
    _require_insured(db, vehicle_id)
    if loss_on > db.now.date():
        raise ToolError("The date of loss is in the future.")
    loss = {"kind": kind, "loss_on": str(loss_on), "description": description}
    return db.insert("claims", vehicle_id=vehicle_id, deductible_cents=deductible_cents, queue=queue, **loss)


@tool(irreversible=True)
def pay_claim(
    db: Database,
    claim_id: str,
    kind: Literal["repair", "rental", "towing"],
    payee: Literal["policyholder", "shop"],
    cents: Cents,
) -> Row:
    """Send a payment on an approved claim."""
    if (status := db.get("claims", claim_id)["status"]) != "approved":
        raise ToolError(f"Claim {claim_id} is {status}, and only an approved claim can be paid.")
    return db.insert("claim_payments", claim_id=claim_id, kind=kind, payee=payee, cents=cents)


@tool(irreversible=True)
def pay_invoice(db: Database, invoice_id: str, method_id: str) -> Row:
    """Charge an open invoice in full, with its late fee, to one of the customer's payment methods."""
    invoice, method = _open_invoice(db, invoice_id), db.get("payment_methods", method_id)
    if method["customer_id"] != db.get("policies", invoice["policy_id"])["customer_id"]:
        raise ToolError("That payment method belongs to another customer.")
    if method["expires_on"] and method["expires_on"] < str(db.now.date()):
        raise ToolError(f"Declined: the {method['label']} has expired.")
    db.update("invoices", invoice_id, status="paid")
    total = invoice["cents"] + invoice["late_fee_cents"]
    return db.insert("payments", invoice_id=invoice_id, method_id=method_id, cents=total)


@tool(writes=True)
def waive_late_fee(db: Database, invoice_id: str) -> Row:
    """Take the late fee off an open invoice."""
    if not _open_invoice(db, invoice_id)["late_fee_cents"]:
        raise ToolError("That invoice has no late fee.")
    return db.update("invoices", invoice_id, late_fee_cents=0, fee_waived_on=str(db.now.date()))


@tool(writes=True)
def extend_invoice(db: Database, invoice_id: str, extended_to: date) -> Row:
    """Give the customer until a later date to pay an open invoice."""
    if str(extended_to) <= _open_invoice(db, invoice_id)["due_on"]:
        raise ToolError("The new date must be after the due date.")
    return db.update("invoices", invoice_id, extended_to=str(extended_to))


@tool(irreversible=True)
def cancel_policy(db: Database, policy_id: str, cancelled_on: date) -> Row:
    """Cancel an active policy as of a date. This issues no refund."""
    _require_active(db, policy_id)
    return db.update("policies", policy_id, status="cancelled", cancelled_on=str(cancelled_on))


@tool(irreversible=True)
def refund_premium(db: Database, policy_id: str, cents: Cents) -> Row:
    """Return unused premium to the customer of a cancelled policy."""
    if db.get("policies", policy_id)["status"] != "cancelled":
        raise ToolError("Premium is refunded only after the policy is cancelled.")
    return db.insert("refunds", policy_id=policy_id, cents=cents)


@tool(writes=True)
def reinstate_policy(db: Database, policy_id: str, fee_cents: CentsOrZero) -> Row:
    """Make a lapsed policy active again, once it has no open invoice.

    Args:
        fee_cents: The reinstatement fee, which goes on the next bill.
    """
    if db.get("policies", policy_id)["status"] != "lapsed":
        raise ToolError("Only a lapsed policy can be reinstated.")
    if unpaid := db.find("invoices", policy_id=policy_id, status="open"):
        raise ToolError(f"Invoice {unpaid[0]['id']} must be paid first.")
    return db.update("policies", policy_id, status="active", lapsed_on=None, next_bill_fee_cents=fee_cents)


@tool(writes=True)
def refer(
    db: Database,
    policy_id: str,
    team: Literal["underwriting", "claims_supervisor", "total_loss", "hardship"],
    summary: str,
) -> Row:
    """Hand a request to a specialist team, which will contact the customer."""
    db.get("policies", policy_id)
    return db.insert("referrals", policy_id=policy_id, team=team, summary=summary)


@tool(writes=True)
def log_denial(db: Database, policy_id: str, reason: DenialReason, note: str = "") -> Row:
    """Record that a request was refused, and why."""
    db.get("policies", policy_id)
    return db.insert("denials", policy_id=policy_id, reason=reason, note=note)
