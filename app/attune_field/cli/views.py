"""How units, conflicts, stale notices and notifications look in a terminal."""

from rich.table import Table
from rich.text import Text

from attune import Conflict, ContextUnit, MemoryUnit, Notification, Stale
from attune_field.cli.output import one_line, plain

_LIKELY_NEEDED = 0.6


def unit_view(entry: ContextUnit, *, with_id: bool = True) -> Table:
    """The score, and beside it the unit, its source and why it was given."""
    unit, score = entry.memory_unit, entry.relevance_score
    view = _hanging()
    view.add_row(Text(f"{score:.2f}", "bold green" if score >= _LIKELY_NEEDED else "green"), plain(unit.content))
    view.add_row("", _source(unit, with_id, entry.repeats))
    view.add_row("", one_line(f"why: {entry.relevance_reason}", "dim"))
    return view


def conflict_view(conflict: Conflict) -> Table:
    view = _hanging()
    view.add_row(Text("conflict", "bold red"), plain(conflict.description))
    view.add_row("", one_line(f"{conflict.id}, {conflict.status}: {conflict.unit_a} against {conflict.unit_b}", "dim"))
    return view


def sides_view(units: list[MemoryUnit]) -> Table:
    view = _hanging()
    for unit in units:
        view.add_row("-", plain(unit.content))
        view.add_row("", _source(unit, with_id=True))
    return view


def stale_view(notice: Stale) -> Table:
    view = _hanging()
    view.add_row(Text("stale", "bold yellow"), one_line(f"{notice.memory_unit_id} was {notice.reason}"))
    return view


def notification_view(notification: Notification) -> Text:
    return Text("  ").join(
        [
            one_line(notification.event, "bold red" if notification.requires_action else "bold magenta"),
            Text(f"{notification.relevance_score:.2f}", "green"),
            one_line(notification.summary),
        ]
    )


def _source(unit: MemoryUnit, with_id: bool, repeats: int = 1) -> Text:
    parts = [one_line(f"{unit.type} by {unit.source.agent_id}", "cyan")]
    if unit.confidence and unit.confidence.score is not None:
        parts.append(Text(f"confidence {unit.confidence.score:g}", "cyan"))
    if unit.mode == "draft":
        parts.append(Text("draft", "bold yellow"))
    if unit.status == "contested":
        parts.append(Text("disputed", "bold red"))
    if repeats > 1:
        parts.append(Text(f"said {repeats} times", "cyan"))
    if with_id:
        parts.append(one_line(unit.id, "dim"))
    return Text(", ").join(parts)


def _hanging() -> Table:
    view = Table.grid(padding=(0, 2))
    view.add_column(no_wrap=True)
    view.add_column(overflow="fold")
    return view
