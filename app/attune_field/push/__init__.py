"""What streams are made of: wake-ups, cursors and debouncing."""
