"""Real servers for tests to run against, and a plain HTTP client for them."""
