"""The Field as MCP tools, written once on the SDK and served over stdio and streamable HTTP.

The SDK is imported by its modules, since its front door also leads to `attune_field.embedded`, a layer above this.
"""
