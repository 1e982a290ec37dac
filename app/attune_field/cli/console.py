"""`attune console`: open the console, signed in."""

import webbrowser
from typing import Annotated

import typer

from attune_field.cli.connection import Token, Url, connect
from attune_field.cli.output import notices, one_line, print_line

Browser = Annotated[bool, typer.Option(help="Open the link in a browser, besides printing it.")]


def console(url: Url = None, token: Token = None, browser: Browser = True) -> None:
    """Open the console in a browser, signed in. The link works once, and takes a key of authority 10."""
    with connect(url, token) as field:
        show_link(field.console_link(), browser)


def show_link(link: str, browser: bool) -> None:
    print_line(one_line(link))
    # A link is the Field's word, and a browser would open any scheme.
    if not (browser and link.startswith(("http://", "https://")) and webbrowser.open(link)):
        notices.print("Open this link in a browser. It works once.")
