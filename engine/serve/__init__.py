"""Episodes for agents outside this process, over MCP and OpenEnv."""
