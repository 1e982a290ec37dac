"""How much personal data scrubbing removes, how much else it alters, and what masking costs."""
