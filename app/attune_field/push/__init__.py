"""What streams are made of: wake-ups, the feed, cursors and debouncing."""
