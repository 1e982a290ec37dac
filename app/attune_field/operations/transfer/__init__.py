"""Move a whole field out of one database and into another. docs/transfer.md specifies the file."""
