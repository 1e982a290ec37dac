"""`attune doctor`: find what is set up wrongly, and say how to fix it. It changes nothing."""

import logging
from typing import Annotated

import typer

from attune_field.cli.connection import AsJson, Token, Url
from attune_field.cli.local import DatabaseUrl, DataDir
from attune_field.cli.output import one_line, print_json, print_line

_STYLES = {"ok": "green", "info": "dim", "warning": "yellow", "fault": "bold red"}


def doctor(
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    redis_url: Annotated[str | None, typer.Option(help="A Redis URL.")] = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Find what is wrong with a set-up, and say how to fix it.

    It checks the settings, files, database, Redis, models and running Field. Run it as you would 'attune serve'.
    """
    from attune_field.cli.doctor.examination import examine

    logging.disable(logging.WARNING)  # What the parts would log, the checks say.
    checks = examine({"data_dir": data_dir, "database_url": database_url, "redis_url": redis_url}, url, token)
    is_sound = all(check.status != "fault" for check in checks)
    for check in () if as_json else checks:
        status = one_line(check.status, _STYLES[check.status])
        print_line(status, " " * (8 - len(status)), one_line(check.name, "bold"), ": ", one_line(check.message))
        if check.fix:
            print_line(" " * 8, one_line(check.fix))
    if as_json:
        print_json({"ok": is_sound, "checks": checks})
    raise typer.Exit(int(not is_sound))
