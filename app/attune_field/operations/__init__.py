"""The rules of each operation, written once for every door."""
