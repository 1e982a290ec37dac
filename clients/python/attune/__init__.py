"""The Attune Field SDK."""
