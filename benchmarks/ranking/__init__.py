"""How well the ranker does on labelled sets."""
