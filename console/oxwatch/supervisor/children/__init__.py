"""The MCP servers that a supervisor runs."""
