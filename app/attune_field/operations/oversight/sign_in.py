"""A key is exchanged for a link that works once, and the link for a ticket that opens the console alone."""

from attune_field.node import Node
from attune_field.operations import tickets
from attune_field.operations.access import Caller
from attune_protocol.administration import ConsoleLink
from attune_protocol.authority import Authority
from attune_protocol.errors import Forbidden, Unauthenticated
from attune_protocol.subscriptions import Ticket

_LINK, _CONSOLE = "console link", "console"
_AGAIN = "Run 'attune console' for a new link."


async def link(caller: Caller, base_url: str) -> ConsoleLink:
    if caller.key.authority < Authority.HUMAN:
        raise Forbidden(f"the console takes a key of authority 10, and this one has {caller.key.authority}")
    seconds = caller.node.settings.console_link_seconds
    code = await tickets.issue(caller, _LINK, seconds)
    # A browser sends no fragment, so the code reaches no proxy's log.
    return ConsoleLink(url=f"{base_url}/console#code={code}", expires_in=seconds)


async def sign_in(node: Node, code: str) -> Ticket:
    caller = await tickets.holder(node, code, _LINK)
    if caller is None or not await tickets.spend(caller, code):
        raise Unauthenticated("the link has been used, or has expired", _AGAIN)
    seconds = node.settings.console_seconds
    return Ticket(ticket=await tickets.issue(caller, _CONSOLE, seconds), expires_in=seconds)


async def signed_in(node: Node, ticket: str) -> Caller:
    if caller := await tickets.holder(node, ticket, _CONSOLE):
        return caller
    raise Unauthenticated("you have been signed out", _AGAIN)
