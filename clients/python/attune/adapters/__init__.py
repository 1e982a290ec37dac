"""The Field inside agent frameworks. Each module needs the extra of its name. `import attune` loads none of them."""
