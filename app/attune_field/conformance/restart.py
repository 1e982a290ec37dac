"""Restart a Field with the user's command."""

import subprocess
import tempfile
import time
from contextlib import suppress

from attune_field.conformance.verdicts import Failed, NotChecked
from attune_field.conformance.wire import NoAnswer, Wire

_PATIENCE_SECONDS = 120


def restart(command: str, wire: Wire) -> None:
    """Return once the Field serves again."""
    # Not a pipe, which a server that the command leaves running would hold open.
    with tempfile.TemporaryFile() as output:
        try:
            status = subprocess.call(
                command, shell=True, stdin=subprocess.DEVNULL, stdout=output, stderr=output, timeout=_PATIENCE_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise NotChecked(f"the restart command was still running after {_PATIENCE_SECONDS} s") from None
        if status:
            output.seek(0)
            said = output.read().decode(errors="replace").strip()[-200:]
            raise NotChecked(f"the restart command exited with status {status}: {said or 'no output'}")

    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(NoAnswer):
            if wire.get("/v1/field/status").status < 500:
                return
        time.sleep(0.2)
    raise Failed(f"the Field was not serving {_PATIENCE_SECONDS} s after the restart")
