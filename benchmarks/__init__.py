"""Measurements of the Field. Each says how it is run."""
