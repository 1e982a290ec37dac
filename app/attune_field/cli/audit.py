"""`attune audit`: who has accessed SENSITIVE units."""

from itertools import islice
from typing import Annotated

import typer

from attune_field.cli.connection import AsJson, Token, Url, connect
from attune_field.cli.output import print_json, print_table
from attune_protocol.audit import Action


def audit(
    unit: Annotated[str | None, typer.Option(help="Only accesses to this unit.")] = None,
    by: Annotated[str | None, typer.Option(help="Only those of this agent.")] = None,
    action: Annotated[Action | None, typer.Option(help="Only those of this kind.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to show.")] = 50,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show the accesses to SENSITIVE units, the newest first. It takes a key of authority 8."""
    with connect(url, token) as field:
        accesses = list(islice(field.accesses(unit_id=unit, by=by, action=action), limit))
    if as_json:
        print_json({"accesses": accesses})
        return
    rows = [
        (
            f"{each.at:%Y-%m-%d %H:%M:%S}",
            each.action + ("" if each.allowed else " (withheld)"),
            each.unit_id,
            each.agent_id or "",
            each.key_id or "",
        )
        for each in accesses
    ]
    print_table(["at (UTC)", "action", "unit", "agent", "key"], rows)
