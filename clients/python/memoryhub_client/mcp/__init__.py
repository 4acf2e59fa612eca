"""The hub as an MCP server. It needs the extra: `memoryhub-client[mcp]`."""
