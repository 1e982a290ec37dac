"""Tickets. Like keys, they are found by their hash, before the field is known."""

from sqlalchemy import delete, select

from attune_field.store.database import Database
from attune_field.store.reader import in_field
from attune_field.store.tables import tickets
from attune_field.store.transaction import Transaction


def add(tx: Transaction, ticket_hash: str, token_hash: str, purpose: str, expires_at: float) -> None:
    tx.append(tickets, ticket_hash=ticket_hash, token_hash=token_hash, purpose=purpose, expires_at=expires_at)


async def holder(database: Database, ticket_hash: str, purpose: str, now: float) -> str | None:
    """The hash of the token that asked for the ticket."""
    statement = select(tickets.c.token_hash).where(
        tickets.c.ticket_hash == ticket_hash, tickets.c.purpose == purpose, tickets.c.expires_at > now
    )
    return next((str(token_hash) for (token_hash,) in await database.query(statement)), None)


async def remove(tx: Transaction, ticket_hash: str) -> bool:
    """Whether it was still there."""
    it = in_field(tickets) & (tickets.c.ticket_hash == ticket_hash)
    found = await tx.first(select(tickets.c.ticket_hash).where(it))
    await tx.change(delete(tickets).where(it))
    return found is not None


async def sweep(tx: Transaction, now: float) -> None:
    await tx.change(delete(tickets).where(in_field(tickets), tickets.c.expires_at < now))
