"""Who may see what. Pure: no database, no HTTP."""
