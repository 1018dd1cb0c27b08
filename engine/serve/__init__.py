"""The episode server, whose clients choose their own tasks over OpenEnv or MCP, or in this process."""
