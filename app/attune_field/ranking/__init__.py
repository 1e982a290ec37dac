"""What an agent needs, and how much of it fits. Pure: no database, no HTTP."""
