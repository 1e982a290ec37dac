"""The two-tier memory: working values that expire, and notes and patterns, each of which is a unit."""
