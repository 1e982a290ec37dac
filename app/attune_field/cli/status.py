"""`attune status`: the state of a field."""

from attune_field.cli.connection import AsJson, Token, Url, connect
from attune_field.cli.output import one_line, print_json, print_line


def status(url: Url = None, token: Token = None, as_json: AsJson = False) -> None:
    """Show the field's clock, its counts and how it ranks."""
    with connect(url, token) as field:
        state = field.status()
    if as_json:
        print_json(state)
        return
    for name, value in state:
        print_line(one_line(name, "bold"), " " * (11 - len(name)), one_line("none" if value is None else value))
