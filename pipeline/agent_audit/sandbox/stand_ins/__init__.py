"""Answer a trial's calls to MCP tools and commands in place of the real services."""
