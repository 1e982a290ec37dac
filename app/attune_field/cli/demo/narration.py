"""Tell what happened in the demo."""

import shlex
import shutil
import sys

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from attune import Context, MemoryUnit
from attune_field.cli.demo.story import Dispute, Story
from attune_field.cli.output import console, one_line, plain, print_line
from attune_field.cli.views import conflict_view, notification_view, stale_view, unit_view


def narrate(story: Story) -> None:
    console.print("\nThree agents prepare to launch a clinic booking app in Germany.\n", style="bold")

    _chapter("1. The researcher records what it learns, addressed to nobody")
    _indented(_units(story.recorded))

    _chapter("2. The others attune. Neither writes a query")
    for agent in story.agents:
        if context := story.given.get(agent.id):
            interests = " and ".join(agent.interests)
            _indented(Text.assemble("The ", plain(agent.role, "bold"), f" cares about {interests}, and is given:"))
            _context(context)
    _indented("The strategist builds on the growth figure:")
    _indented(_units([story.plan]))

    _dispute(story.dispute)

    _chapter("Start your own")
    print_line(_next_steps())
    if story.degraded:
        console.print(one_line(story.degraded, "yellow"))


def _dispute(dispute: Dispute) -> None:
    _chapter("3. The engineer records another figure, unaware of the first")
    _indented(_units([dispute.second_opinion]))
    _indented("Nobody asked for a check. The Field finds the clash, and pushes to the strategist:")
    for notification in dispute.pushed:
        _indented(notification_view(notification))

    _chapter("4. Now the strategist gets both figures, with their conflict")
    _context(dispute.disputed)

    _chapter("5. The researcher merges them, and the higher confidence wins")
    _indented("The strategist planned on the figure that lost, so the Field pushes:")
    _indented(notification_view(dispute.stale))
    _indented("Its next ATTUNE says so too, and gives the figure that holds:")
    _context(dispute.settled)


def _chapter(title: str) -> None:
    console.rule(Text(title, "bold blue"), align="left", style="blue")
    console.line()


def _indented(view: RenderableType) -> None:
    console.print(Padding(view, (0, 0, 1, 3), expand=False))


def _units(units: list[MemoryUnit]) -> Table:
    view = Table.grid(padding=(0, 2))
    for unit in units:
        view.add_row(Text(unit.type, "cyan"), plain(unit.content))
    return view


def _context(context: Context) -> None:
    for notice in context.stale:
        _indented(stale_view(notice))
    for entry in context.record:
        _indented(unit_view(entry, with_id=False))
    for conflict in context.conflicts:
        _indented(conflict_view(conflict))


def _next_steps() -> str:
    # `make demo` runs it from an environment that the shell does not know.
    activating = [] if shutil.which("attune") else [f"source {shlex.quote(f'{sys.prefix}/bin/activate')}"]
    return "\n".join(
        [
            *activating,
            "attune serve",
            'attune record "Churn doubled in March" --purpose "Explain the revenue dip"',
            'attune attune "Why is revenue down?"',
            "attune console",
        ]
    )
