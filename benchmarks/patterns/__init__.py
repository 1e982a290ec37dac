"""`search_patterns` against that of attune-ai, whose API it keeps."""
