"""Stopping a command from outside."""

import signal


def interrupt_on_sigterm() -> None:
    """Treat SIGTERM as Ctrl-C, so that a command stopped by a supervisor still clears up after itself."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
