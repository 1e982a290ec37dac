"""`attune serve`: run a Field."""

from typing import Annotated

import typer

from attune_field.cli.local import DatabaseUrl, DataDir, configured
from attune_protocol.local import DEFAULT_HOST, DEFAULT_PORT


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default=DEFAULT_HOST)] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default=str(DEFAULT_PORT))] = None,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    redis_url: Annotated[str | None, typer.Option(help="A Redis URL, through which nodes wake each other.")] = None,
) -> None:
    """Run a Field. Each flag has a variable, such as ATTUNE_DATA_DIR for --data-dir."""
    # The server takes a second to import, which no other command should pay.
    from attune_field.api.server import serve as run

    with configured(host=host, port=port, data_dir=data_dir, database_url=database_url, redis_url=redis_url) as given:
        run(given)
