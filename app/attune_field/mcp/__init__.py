"""The Field as MCP tools, written once on the SDK and served over stdio and streamable HTTP."""
