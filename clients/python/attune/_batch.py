"""Record any number of units, in as many requests as the Field's limits call for."""

from collections.abc import Iterable, Iterator
from functools import partial

from attune._backoff import Backoff
from attune._link import encode
from attune._membership import Membership, forgotten, new_id
from attune_protocol.errors import AttuneError, ErrorBody, TooLarge, TryLater
from attune_protocol.record import BatchAnswer, RecordAnswer

Outcome = RecordAnswer | AttuneError
Message = tuple[str, object]
"""A message id and its payload."""

# A Field's default limits, less room for the envelopes. One with lower limits gets each batch in halves.
_MOST_MESSAGES = 500
_MOST_BYTES = 3 * 2**20


async def record_all(member: Membership, payloads: Iterable[object]) -> list[Outcome]:
    return [outcome for batch in _split(payloads) for outcome in await _record(member, batch)]


def _split(payloads: Iterable[object]) -> Iterator[list[Message]]:
    batch: list[Message] = []
    size = 0
    for payload in payloads:
        weight = len(encode(payload))
        if batch and (len(batch) == _MOST_MESSAGES or size + weight > _MOST_BYTES):
            yield batch
            batch, size = [], 0
        batch.append((new_id(), payload))
        size += weight
    if batch:
        yield batch


async def _record(member: Membership, batch: list[Message]) -> list[Outcome]:
    try:
        return await _post_patiently(member, batch)
    except TooLarge as error:
        if len(batch) == 1:
            return [error]
    middle = len(batch) // 2
    return await _record(member, batch[:middle]) + await _record(member, batch[middle:])


async def _post_patiently(member: Membership, batch: list[Message]) -> list[Outcome]:
    """A batch can be sent again whole: the messages that were accepted get their first answer."""
    backoff = Backoff(member.link.retry_for)
    while True:
        outcomes = await member.as_member(partial(_post, member, batch))
        busy = next((outcome for outcome in outcomes if isinstance(outcome, TryLater)), None)
        if busy is None or not await backoff.wait(busy):
            return outcomes


async def _post(member: Membership, batch: list[Message]) -> list[Outcome]:
    messages = [member.envelope("RECORD", payload, id) for id, payload in batch]
    answer = await member.link.request(BatchAnswer, "POST", "/v1/record/batch", {"messages": messages})
    outcomes = [AttuneError.from_body(each) if isinstance(each, ErrorBody) else each for each in answer.results]
    for outcome in outcomes:
        if isinstance(outcome, AttuneError) and forgotten(outcome):
            raise outcome
        member.observe(outcome)
    return outcomes
