from engine import tool


@tool(writes=True)
def set_status(db, ticket: str, status: str):
    """Set a ticket's status."""
    return db.update("tickets", ticket, status=status)
