"""A Field that lasts as long as the demo, and touches nothing of the user's own."""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

import httpx

from attune_field.cli.output import fail
from attune_protocol.local import DEFAULT_HOST

_STOP_SECONDS = 10
_MODEL_SETTINGS = ("ATTUNE_EMBEDDER", "ATTUNE_ENTAILMENT_MODEL")


@contextmanager
def scratch_field() -> Iterator[tuple[str, str]]:
    """Yields its URL and operator key once it is ready."""
    port, token = _free_port(), secrets.token_urlsafe(32)
    url = f"http://{DEFAULT_HOST}:{port}"
    with TemporaryDirectory(prefix="attune-demo-") as folder:
        # -P keeps the working directory off the import path. Standard error is shared, for the download's progress.
        command = [sys.executable, "-P", "-m", "attune_field", "serve", "--port", str(port), "--data-dir", folder]
        server = subprocess.Popen(command, env=_environment(token), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        try:
            _wait_until_ready(server, url)
            yield url, token
        finally:
            _stop(server)


def _free_port() -> int:
    with socket.create_server((DEFAULT_HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _environment(token: str) -> dict[str, str]:
    """Of the user's settings only the models are kept, since a machine with no network needs their folders."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("ATTUNE_") or name.upper() in _MODEL_SETTINGS
    }
    return kept | {"ATTUNE_OPERATOR_TOKEN": token, "ATTUNE_LOG_LEVEL": "warning"}


def _wait_until_ready(server: subprocess.Popen[bytes], url: str) -> None:
    """There is no deadline, as a model's download takes as long as the network needs."""
    with httpx.Client(trust_env=False) as http:
        while server.poll() is None:
            with suppress(httpx.TransportError):
                if http.get(f"{url}/readyz").is_success:
                    return
            time.sleep(0.1)
    fail(f"the scratch Field stopped while starting, with exit code {server.returncode}")


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    try:
        server.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()
