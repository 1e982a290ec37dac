"""`attune demo`: three agents at work in a scratch Field."""

import asyncio
from contextlib import suppress
from typing import Annotated

import typer

import attune
from attune_field.cli.connection import AsJson
from attune_field.cli.console import Browser, show_link
from attune_field.cli.demo.narration import narrate
from attune_field.cli.demo.scratch import scratch_field
from attune_field.cli.demo.sequel import Team, furnish, keep_busy
from attune_field.cli.demo.story import Story, play
from attune_field.cli.output import fail, notices, print_json
from attune_field.cli.signals import interrupt_on_sigterm


def demo(
    console: Annotated[bool, typer.Option("--console", help="Then explore it in the console, until Ctrl-C.")] = False,
    browser: Browser = True,
    as_json: AsJson = False,
) -> None:
    """Watch three agents share findings and settle a conflict. Their scratch Field is removed afterwards."""
    interrupt_on_sigterm()
    notices.print("Starting a scratch Field. The first run downloads its two models.")
    with scratch_field() as (url, token):
        try:
            story = asyncio.run(_play_at(url, token))
        except TimeoutError:
            fail("the scratch Field did not push what the demo was waiting for")
        (print_json if as_json else narrate)(story)
        if console:
            with suppress(KeyboardInterrupt):
                asyncio.run(_go_on_at(url, token, story, browser))


async def _play_at(url: str, token: str) -> Story:
    async with attune.connect(url, token=token) as field:
        return await play(field)


async def _go_on_at(url: str, token: str, story: Story, browser: bool) -> None:
    async with attune.connect(url, token=token) as field:
        team = await Team.gather(field, story)
        await furnish(field, team, story)
        notices.print("\nThe launch goes on in the console. Ctrl-C ends it.")
        notices.print(f"For another link: attune console --url {url} --token={token}")
        show_link(await field.console_link(), browser)
        await keep_busy(team)
