from engine import tool


@tool(writes=True)
def close_all(db):
    """Close every ticket."""
    db.query("update tickets set status = 'closed'")
