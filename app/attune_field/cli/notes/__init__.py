"""Read notes as people save them, and record those that the field does not have yet."""
