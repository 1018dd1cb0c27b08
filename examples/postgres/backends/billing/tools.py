from decimal import Decimal
from typing import Literal

from psycopg import Connection

from engine import ToolError, tool


@tool
def list_invoices(db: Connection, customer: str):
    """List a customer's invoices."""
    return db.execute("select * from invoices where customer = %s order by id", [customer]).fetchall()


@tool(writes=True, irreversible=True)
def issue_credit(db: Connection, invoice_id: str, amount: Decimal, reason: Literal["duplicate", "goodwill"]):
    """Pay part or all of an invoice back to the customer."""
    if not db.execute("update invoices set credited = credited + %s where id = %s", [amount, invoice_id]).rowcount:
        raise ToolError("There is no such invoice.")
    insert = "insert into credits (invoice_id, amount, reason) values (%s, %s, %s) returning id, amount"
    return db.execute(insert, [invoice_id, amount, reason]).fetchone()
