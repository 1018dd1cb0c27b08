"""Offering an episode over MCP. Only `listener` and `router` need the serve extra."""
