"""Run the application under uvicorn."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from contextlib import suppress

import uvicorn

from attune_field.api.app import create_app
from attune_field.lifecycle import running
from attune_field.settings import Settings, StartupError
from attune_protocol.local import KEY_FILE, URL_FILE

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 5
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def serve(settings: Settings) -> None:
    """Returns after SIGINT or SIGTERM, once requests have been answered and the store is closed."""
    logging.basicConfig(format="%(asctime)s %(levelname)-7s %(message)s")
    logging.getLogger("attune_field").setLevel(logging.INFO)
    # uvicorn raises the signal again when it has stopped. By default SIGTERM would then end the process on the spot.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # A model's thread needs the interpreter for a moment between its runs, and by default would wait 5 ms for it.
    sys.setswitchinterval(0.0002)
    gc.set_threshold(20_000)  # A request makes hundreds of objects, and next to no cycles.
    loop_factory = uvicorn.Config("", log_config=None).get_loop_factory()
    with (
        _listen(settings) as listener,
        suppress(KeyboardInterrupt),
        asyncio.Runner(loop_factory=loop_factory) as runner,
    ):
        runner.run(_serve(settings, listener))


async def _serve(settings: Settings, listener: socket.socket) -> None:
    async with running(settings) as node:
        url = _local_url(listener)
        (settings.data_dir / URL_FILE).write_text(url + "\n")
        logger.info("Serving %s on %s", url, "Postgres" if settings.database_url else f"SQLite in {settings.data_dir}")
        if not settings.operator_token:
            logger.info("The operator key is in %s", settings.data_dir / KEY_FILE)
        config = uvicorn.Config(
            create_app(node),
            lifespan="off",
            log_config=None,
            log_level="warning",  # Below that it logs URLs, which can hold a ticket.
            access_log=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            ws_max_size=4096,
        )
        await uvicorn.Server(config).serve([listener])


def _listen(settings: Settings) -> socket.socket:
    """Before anything else, so that a taken port is reported at once."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise StartupError(f"cannot listen on {settings.host}:{settings.port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _local_url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    host = _LOOPBACK_FOR.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
