"""`attune attune`: show what an agent would be given."""

from typing import Annotated

import typer

from attune import Context
from attune_field.cli.connection import AsJson, Session, Token, Url, act_as, connect
from attune_field.cli.output import console, fail, notices, one_line, plain, print_json, print_views
from attune_field.cli.views import conflict_view, stale_view, unit_view


def attune(
    hint: Annotated[str | None, typer.Argument(help="What you are about to do, or want to know.")] = None,
    # Not the agent of `attune record`, as no agent is given its own units.
    agent: Annotated[str, typer.Option(help="Who is asking.")] = "cli-reader",
    role: Annotated[str | None, typer.Option(help="The role to rank for.", show_default="the agent's")] = None,
    interest: Annotated[list[str] | None, typer.Option(help="May be repeated.", show_default="the agent's")] = None,
    max_units: Annotated[int, typer.Option(help="The most units to give.")] = 10,
    max_tokens: Annotated[int | None, typer.Option(help="The token budget.")] = None,
    threshold: Annotated[float | None, typer.Option(help="The lowest score to give, from 0 to 1.")] = None,
    since_epoch: Annotated[int | None, typer.Option(help="Only units recorded after this epoch.")] = None,
    include_own: Annotated[bool, typer.Option("--include-own", help="Give the agent's own units too.")] = False,
    prompt: Annotated[bool, typer.Option("--prompt", help="Print text for a language model's prompt.")] = False,
    session: Session = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show the units most relevant to an agent, and why."""
    if prompt and as_json:
        fail("give --prompt or --json, not both")
    with connect(url, token) as field:
        reader = act_as(field, agent, session)
        scope = {
            "role": role or reader.info.role,
            "interests": interest or None,
            "max_units": max_units,
            "max_tokens": max_tokens,
            "relevance_threshold": threshold,
            "include_own": include_own,
        }
        context = reader.attune(scope=scope, context_hint=hint, since_epoch=since_epoch)
    if as_json:
        print_json(context)
    elif prompt:
        print(plain(context.render()).plain)
    else:
        _show(context)


def _show(context: Context) -> None:
    views = [*map(stale_view, context.stale), *map(unit_view, context.record), *map(conflict_view, context.conflicts)]
    for view in views:
        print_views(view, "")
    budget = context.context_budget
    counts = f"{budget.units_returned} of {budget.units_available} units, {budget.tokens_used} tokens"
    console.print(f"{counts}, epoch {context.epoch}", style="dim")
    if context.stale_omitted:
        notices.print(f"Stale notices that wait for the next request: {context.stale_omitted}")
    if context.degraded:
        notices.print(one_line(f"warning: {context.degraded}"))
