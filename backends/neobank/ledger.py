"""Balances, as every tool that moves money changes them."""

from engine import Database, Row, ToolError


def today(db: Database) -> str:
    return db.now.date().isoformat()


def post(db: Database, account_id: str, cents: int) -> Row:
    """Add to a balance, or take from it if `cents` is negative."""
    account = db.get("accounts", account_id)
    if account["status"] == "closed":
        raise ToolError(f"Account {account_id} is closed.")
    if (balance := account["balance_cents"] + cents) < 0:
        raise ToolError(f"Insufficient funds: account {account_id} is {-balance} cents short.")
    return db.update("accounts", account_id, balance_cents=balance)
