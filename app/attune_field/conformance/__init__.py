"""A black-box suite for any Field. It knows only the wire, so that it can judge ours too."""
