"""The `attune` command: one module for each command or group."""
