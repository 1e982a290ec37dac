"""An in-memory view of each field, which follows the log."""
