from engine import Database, Row, tool


@tool(writes=True)
def renew(db: Database, loan: str, days: int) -> Row:
    """Extend a loan."""
    return db.update("loans", loan, extra_days=db.get("loans", loan)["extra_days"] + days)


@tool(writes=True)
def mark_returned(db: Database, loan: str) -> Row:
    """Record that the book is back."""
    return db.update("loans", loan, status="returned")


@tool(writes=True)
def mark_lost(db: Database, loan: str) -> Row:
    """Record that the book is lost."""
    return db.update("loans", loan, status="lost")
