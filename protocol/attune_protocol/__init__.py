"""The Akashik Protocol as Attune Field speaks it: wire models and errors, with no I/O."""
