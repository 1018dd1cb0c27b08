"""An ordinary MCP server. It knows nothing of statecheck."""

import sqlite3
import sys
from contextlib import closing
from typing import Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("desk")


def query(sql: str, *values: Any) -> list[dict[str, Any]]:
    with closing(sqlite3.connect(sys.argv[1])) as db, db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(sql, values)]


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def search_tickets(words: str) -> list[dict[str, Any]]:
    """The tickets whose subject has these words."""
    return query("select * from tickets where instr(lower(subject), lower(?))", words)


@server.tool()
def set_status(ticket_id: int, status: Literal["open", "hold", "solved"]) -> dict[str, Any]:
    """Change a ticket's status."""
    changed = query("update tickets set status = ? where id = ? returning *", status, ticket_id)
    if not changed:
        raise ToolError("There is no such ticket.")
    return changed[0]


if __name__ == "__main__":
    server.run()
