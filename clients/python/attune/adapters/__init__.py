"""The Field inside agent frameworks. Each module needs the extra of its name, and `import attune` loads none of them."""
