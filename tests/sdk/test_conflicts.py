import pytest

import attune
from tests.sdk.samples import dispute, record
from tests.support.field import FieldProcess


async def test_a_merge_settles_a_conflict_that_can_still_be_read(field, writer, reader):
    conflict = await dispute(writer)
    merged = await reader.merge(conflict.id, strategy="authority", winner_id=conflict.unit_a, rationale="I checked")
    assert (merged.status, merged.side_effects.superseded_units) == ("resolved", [conflict.unit_b])
    assert await field.conflict(conflict.id) == await writer.conflict(conflict.id) == merged.conflict
    with pytest.raises(attune.InvalidTransition):
        await reader.merge(conflict.id, strategy="last_write_wins", rationale="Too late")


async def test_a_synthesis_is_a_new_unit(writer):
    conflict = await dispute(writer)
    merged = await writer.merge(conflict.id, strategy="synthesis", synthesis="It varies.", rationale="Both hold")
    assert (await writer.unit(merged.side_effects.new_unit_id)).content == "It varies."


async def test_a_dismissal_leaves_both_units(field, writer):
    conflict = await dispute(writer)
    assert (await writer.dismiss(conflict.id, rationale="Two services")).conflict.resolution.dismissed
    assert [unit.status async for unit in field.units()] == ["active", "active"]
    with pytest.raises(attune.ConflictNotFound):
        await writer.dismiss("..", rationale="No such conflict")


async def test_check_and_scan_find_what_record_was_not_asked_to(tmp_path):
    settings = {"ATTUNE_DETECTION": "false", "ATTUNE_MAX_SCAN": 2, "ATTUNE_ENTAILMENT_MODEL": "none"}
    with FieldProcess(tmp_path, env=settings) as node:
        async with attune.connect(node.url, token=node.token) as field:
            agent = await field.register(id="writer", role="writer")
            prices = await record(agent, "The plan costs 40 euros.", "The plan costs 45 euros.")
            await record(agent, "The team has 7 engineers.", "The team has 9 engineers.", "Lunch is at noon.")
            [checked] = (await agent.detect(mode="check", target_id=prices[0])).conflicts
            assert [checked.unit_a, checked.unit_b] == prices
            scanned = await agent.scan()
            assert scanned.scan_coverage.model_dump() == {"units_scanned": 5, "new_conflicts_found": 1}
            assert len(scanned.conflicts) == 2
            assert (await agent.detect(mode="scan")).scan_coverage.next_cursor
