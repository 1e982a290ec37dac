import pytest

import attune
from tests.sdk.samples import contents, dispute, record


async def test_replay_tells_how_a_conflict_ended(writer):
    conflict = await dispute(writer)
    await writer.merge(conflict.id, strategy="last_write_wins", rationale="It is newer")
    replayed = await writer.replay("conflict", conflict.id)
    assert {"conflict.detected", "conflict.resolved"} <= {event.event_type for event in replayed.timeline}
    assert (await writer.replay("conflict", conflict.id, depth="summary")).timeline == []


async def test_compact_archives_and_purges(field, writer, reader):
    old, secret, _ = await record(writer, "Lunch is at noon.", "Ana lives in Bonn.", "Sales rose.")
    assert (await writer.compact("archive", filter=attune.CompactFilter(unit_ids=[old]))).units_affected == 1
    with pytest.raises(attune.InvalidPayload):
        await writer.compact("archive", filter={})
    operator = await field.register(id="operator", role="operator", authority=10)
    assert (await operator.compact("purge", filter={"unit_ids": [secret]}, reason="On request")).units_affected == 1
    assert contents(await reader.attune()) == ["Sales rose."]
