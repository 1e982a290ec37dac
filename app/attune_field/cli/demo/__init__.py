"""`attune demo`: three agents at work in a scratch Field."""

import asyncio

import attune
from attune_field.cli.connection import AsJson
from attune_field.cli.demo.narration import narrate
from attune_field.cli.demo.scratch import scratch_field
from attune_field.cli.demo.story import Story, play
from attune_field.cli.output import fail, notices, print_json
from attune_field.cli.signals import interrupt_on_sigterm


def demo(as_json: AsJson = False) -> None:
    """Watch three agents share what they know and settle a conflict, in a scratch Field that is removed afterwards."""
    interrupt_on_sigterm()
    notices.print("Starting a scratch Field. The first run downloads its two models.")
    with scratch_field() as (url, token):
        try:
            story = asyncio.run(_play_at(url, token))
        except TimeoutError:
            fail("the scratch Field did not push what the demo was waiting for")
    (print_json if as_json else narrate)(story)


async def _play_at(url: str, token: str) -> Story:
    async with attune.connect(url, token=token) as field:
        return await play(field)
