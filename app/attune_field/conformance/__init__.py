"""A black-box suite for any Field. It knows the wire and nothing else of this project, so that it can judge ours too."""
