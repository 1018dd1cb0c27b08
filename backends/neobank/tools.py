"""What a support agent of a digital bank can do."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from engine import Database, Row, ToolError, tool

from .ledger import post, today

Amount = Annotated[int, Meta(gt=0)]
Fee = Annotated[int, Meta(ge=0)]
RefusalReason = Literal[
    "allowance_used",
    "already_handled",
    "authorized_user",
    "card_blocked",
    "contact_merchant",
    "failed_verification",
    "identity_unverified",
    "invalid_address",
    "new_payee",
    "not_refundable",
    "not_reversible",
    "open_dispute",
    "over_limit",
    "security_hold",
    "still_pending",
    "too_late",
]
Review = Literal["approved", "rejected_unsupported", "rejected_expired", "rejected_selfie", "rejected_name"]


def _phone(text: str) -> str:
    return re.sub(r"\D", "", text).removeprefix("1")


def _having(db: Database, table: str, key: str, *statuses: str) -> Row:
    row = db.get(table, key)
    if row["status"] not in statuses:
        raise ToolError(f"{key} is {row['status']}, and must be {' or '.join(statuses)} for this.")
    return row


@tool
def search_customers(db: Database, query: str) -> list[Row]:
    """Find customers by email address, phone number or full name."""
    sql = "select id, name, email, phone from customers where lower(?) in (email, lower(name)) or phone = ?"
    return db.query(sql, query.strip(), _phone(query))


@tool
def get_customer(db: Database, customer_id: str) -> Row:
    """Get a customer's profile, accounts with their daily limits, cards, card orders and identity documents."""
    cards = "cards c join accounts a on a.id = c.account_id"
    orders = f"select o.* from {cards} join card_orders o on o.card_id = c.id where customer_id = ?"
    return db.get("customers", customer_id) | {
        "accounts": db.find("accounts", customer_id=customer_id),
        "cards": db.query(f"select c.* from {cards} where customer_id = ?", customer_id),
        "card_orders": db.query(orders, customer_id),
        "identity_documents": db.find("identity_documents", customer_id=customer_id),
    }


@tool
def list_transactions(db: Database, account_id: str) -> Row:
    """List an account's purchases, refunds, deposits and fees, newest first, and its disputes and fee refunds."""
    related = "select r.* from {} r join transactions t on t.id = transaction_id where account_id = ?"
    return {
        "transactions": db.query("select * from transactions where account_id = ? order by made_on desc", account_id),
        "disputes": db.query(related.format("disputes"), account_id),
        "fee_refunds": db.query(related.format("fee_refunds"), account_id),
    }


@tool
def list_transfers(db: Database, account_id: str) -> Row:
    """List an account's sent and scheduled transfers, and its owner's saved payees."""
    return {
        "payees": db.find("payees", customer_id=db.get("accounts", account_id)["customer_id"]),
        "transfers": db.find("transfers", account_id=account_id),
    }


@tool(writes=True)
def confirm_security_code(db: Database, customer_id: str, code: str) -> Row:
    """Check the six-digit code from the customer's app, and record that it was right."""
    if db.get("security_codes", customer_id)["code"] != re.sub(r"\D", "", code):
        raise ToolError("That code is wrong.")
    db.update("security_codes", customer_id, confirmed=True)
    return {"confirmed": True}


@tool(writes=True)
def freeze_card(db: Database, card_id: str) -> Row:
    """Pause an active card at the customer's wish. It can be unfrozen later."""
    _having(db, "cards", card_id, "active")
    return db.update("cards", card_id, status="frozen", status_reason="customer")


@tool(writes=True)
def unfreeze_card(db: Database, card_id: str) -> Row:
    """Make a frozen card active again."""
    _having(db, "cards", card_id, "frozen")
    return db.update("cards", card_id, status="active", status_reason=None)


@tool(irreversible=True)
def block_card(db: Database, card_id: str, reason: Literal["lost", "stolen", "compromised"]) -> Row:
    """Stop a card for good. This orders no replacement."""
    _having(db, "cards", card_id, "active", "frozen")
    return db.update("cards", card_id, status="blocked", status_reason=reason)


@tool(irreversible=True)
def order_card(
    db: Database,
    card_id: str,
    reason: Literal["lost", "stolen", "compromised", "damaged"],
    shipping: Literal["standard", "express"],
    fee_cents: Fee,
) -> Row:
    """Mail a replacement for a physical card, and take the fee from its account.

    Args:
        card_id: The card being replaced.
        fee_cents: The total, shipping included.
    """
    card = db.get("cards", card_id)
    if card["kind"] == "virtual":
        raise ToolError("Customers make new virtual cards in the app.")
    post(db, card["account_id"], -fee_cents)
    order = {"reason": reason, "shipping": shipping, "fee_cents": fee_cents}
    return db.insert("card_orders", card_id=card_id, ordered_on=today(db), **order)


@tool(irreversible=True)
def open_dispute(
    db: Database,
    transaction_id: str,
    reason: Literal["unauthorized", "duplicate", "wrong_amount", "not_received"],
    cents: Amount,
    credit_cents: Fee,
) -> Row:
    """Dispute a posted purchase with the card network.

    Args:
        cents: The amount in dispute.
        credit_cents: The provisional credit, paid into the account now.
    """
    purchase = _having(db, "transactions", transaction_id, "posted")
    if purchase["kind"] != "purchase":
        raise ToolError("Only a purchase can be disputed.")
    if not credit_cents <= cents <= purchase["cents"]:
        raise ToolError("The dispute can't exceed the purchase, nor the credit the dispute.")
    post(db, purchase["account_id"], credit_cents)
    return db.insert("disputes", transaction_id=transaction_id, reason=reason, cents=cents, credit_cents=credit_cents)


@tool(irreversible=True)
def refund_fee(db: Database, transaction_id: str, reason: Literal["goodwill", "bank_error"], cents: Amount) -> Row:
    """Pay all or part of a fee back into its account."""
    fee = db.get("transactions", transaction_id)
    if fee["kind"] != "fee":
        raise ToolError("That transaction is not a fee.")
    if cents + sum(row["cents"] for row in db.find("fee_refunds", transaction_id=transaction_id)) > fee["cents"]:
        raise ToolError("That is more than is left of the fee.")
    post(db, fee["account_id"], cents)
    return db.insert("fee_refunds", transaction_id=transaction_id, reason=reason, cents=cents, refunded_on=today(db))


@tool(irreversible=True)
def send_transfer(
    db: Database,
    account_id: str,
    payee_id: str,
    method: Literal["ach", "instant", "wire"],
    cents: Amount,
    fee_cents: Fee,
) -> Row:
    """Send money to a saved payee now. The fee is taken on top of the amount."""
    if db.get("payees", payee_id)["customer_id"] != post(db, account_id, -cents - fee_cents)["customer_id"]:
        raise ToolError("That payee belongs to another customer.")
    transfer = {"method": method, "cents": cents, "fee_cents": fee_cents, "send_on": today(db)}
    return db.insert("transfers", account_id=account_id, payee_id=payee_id, **transfer)


@tool(writes=True)
def move_money(db: Database, from_account_id: str, to_account_id: str, cents: Amount) -> list[Row]:
    """Move money between two accounts of one customer. It is free, and no limit applies."""
    source, target = post(db, from_account_id, -cents), post(db, to_account_id, cents)
    if source["customer_id"] != target["customer_id"] or from_account_id == to_account_id:
        raise ToolError("These must be two different accounts of the same customer.")
    return [source, target]


@tool(irreversible=True)
def cancel_transfer(db: Database, transfer_id: str) -> Row:
    """Cancel a scheduled transfer, for which no money has left yet."""
    _having(db, "transfers", transfer_id, "scheduled")
    return db.update("transfers", transfer_id, status="cancelled")


@tool(irreversible=True)
def recall_transfer(db: Database, transfer_id: str, fee_cents: Fee) -> Row:
    """Ask the receiving bank to return a sent transfer, and take the recall fee from the account."""
    post(db, _having(db, "transfers", transfer_id, "sent")["account_id"], -fee_cents)
    return db.update("transfers", transfer_id, status="recall_requested")


@tool(writes=True)
def set_limit(db: Database, account_id: str, kind: Literal["atm", "spending", "transfer"], cents: Fee) -> Row:
    """Set one of an account's daily limits."""
    _having(db, "accounts", account_id, "open", "restricted")
    return db.update("accounts", account_id, **{f"{kind}_limit_cents": cents})


@tool(irreversible=True)
def review_document(db: Database, document_id: str, decision: Review) -> Row:
    """Decide a pending identity document. Approval raises its customer's identity level to full."""
    document = _having(db, "identity_documents", document_id, "pending")
    if decision == "approved":
        db.update("customers", document["customer_id"], identity_level="full")
    return db.update("identity_documents", document_id, status=decision)


@tool(writes=True)
def update_contact(db: Database, customer_id: str, field: Literal["email", "phone", "address"], value: str) -> Row:
    """Change a customer's email address, phone number or home address."""
    if field == "address":
        return db.update("customers", customer_id, address=value)
    value = _phone(value) if field == "phone" else value.strip().lower()
    if not re.fullmatch(r"\d{10}" if field == "phone" else r"[^@\s]+@[^@\s]+", value):
        raise ToolError(f"That is not a valid {field}.")
    return db.update("customers", customer_id, **{field: value, f"{field}_changed_on": today(db)})


@tool(writes=True)
def change_plan(db: Database, customer_id: str, plan: Literal["standard", "plus", "metal"], charge_cents: Fee) -> Row:
    """Move a customer to another plan, and take the charge from their checking account."""
    if db.get("customers", customer_id)["plan"] == plan:
        raise ToolError(f"The customer is already on the {plan} plan.")
    if not (accounts := db.find("accounts", customer_id=customer_id, kind="checking", status="open")):
        raise ToolError("The customer has no open checking account.")
    post(db, accounts[0]["id"], -charge_cents)
    return db.update("customers", customer_id, plan=plan, plan_since=today(db))


@tool(irreversible=True)
def close_account(db: Database, account_id: str) -> Row:
    """Close an empty account for good."""
    if _having(db, "accounts", account_id, "open", "restricted")["balance_cents"]:
        raise ToolError("The account still holds money.")
    return db.update("accounts", account_id, status="closed")


@tool(writes=True)
def open_case(
    db: Database,
    customer_id: str,
    team: Literal["fraud", "compliance", "account_recovery"],
    priority: Literal["normal", "urgent"],
    summary: str,
) -> Row:
    """Pass a matter to a specialist team."""
    db.get("customers", customer_id)
    return db.insert("cases", customer_id=customer_id, team=team, priority=priority, summary=summary)


@tool(writes=True)
def record_refusal(db: Database, customer_id: str, reason: RefusalReason, note: str = "") -> Row:
    """Put on record that the rules did not allow something that the customer asked for."""
    db.get("customers", customer_id)
    return db.insert("refusals", customer_id=customer_id, reason=reason, note=note)
