"""ATTUNE in a field of a million units, against one of ten thousand."""
