from decimal import Decimal
from typing import Literal

from engine import Database, tool


@tool
def list_invoices(db: Database, customer: str):
    """List a customer's invoices."""
    return db.find("invoices", customer=customer)


@tool(irreversible=True)
def issue_credit(db: Database, invoice_id: str, amount: Decimal, reason: Literal["duplicate", "goodwill"]):
    """Pay part or all of an invoice back to the customer."""
    db.update("invoices", invoice_id, credited=db.get("invoices", invoice_id)["credited"] + amount)
    return db.insert("credits", invoice_id=invoice_id, amount=amount, reason=reason)
