"""The Attune Field server."""
