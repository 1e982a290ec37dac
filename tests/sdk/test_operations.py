"""Each method against a real Field."""

from datetime import UTC, datetime
from uuid import uuid4

import pytest

import attune
from tests.sdk.samples import contents, finding, record


async def test_what_one_agent_records_another_is_given(writer, reader):
    made = await writer.record(**finding())
    context = await reader.attune(scope={"role": "strategist", "max_units": 10}, context_hint="growth", since_epoch=0)
    [entry] = context.record
    assert (entry.memory_unit.id, entry.memory_unit.intent.purpose) == (made.memory_unit_id, "Size the market")
    assert 0 < entry.relevance_score <= 1
    assert context.conflicts == []
    assert context.epoch == made.epoch == reader.epoch
    assert (await reader.attune(since_epoch=context.epoch)).record == []


async def test_models_serve_as_well_as_dicts(writer, reader):
    [first] = await record(writer, "Sales rose.")
    made = await writer.record(
        type="decision",
        content="We launch in May.",
        intent=attune.Intent(purpose="Fix the date"),
        confidence=attune.Confidence(score=0.9, reasoning="Agreed"),
        relations=[attune.Relation(type="depends_on", target_id=first)],
        occurred_at=datetime(2026, 3, 1, tzinfo=UTC),
    )
    [entry] = (await reader.attune(scope=attune.Scope(role="lead", max_units=5, types=["decision"]))).record
    assert entry.memory_unit == await reader.unit(made.memory_unit_id)
    assert entry.memory_unit.occurred_at == datetime(2026, 3, 1, tzinfo=UTC)
    assert entry.memory_unit.relations[0].target_id == first


async def test_attune_needs_no_arguments_and_gives_ten_units(writer, reader):
    await writer.record_batch(finding(f"Region {number} has {number * 7} clinics.") for number in range(12))
    budget = (await reader.attune()).context_budget
    assert (budget.units_returned, budget.units_available) == (10, 12)


async def test_the_shorter_formats(writer, reader):
    [id] = await record(writer, "Sales rose.")
    assert contents(await reader.attune(format="summary")) == ["Sales rose."]
    assert (await reader.attune_ids()).record[0].memory_unit.model_dump() == {"id": id}
    with pytest.raises(attune.InvalidPayload, match="format"):
        await reader.attune(format="ids_only")


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"intent": {"purpose": " "}}, attune.MissingIntent),
        ({"confidence": {"score": 2, "reasoning": "Sure"}}, attune.InvalidConfidence),
        ({"confidence": None, "mode": "committed"}, attune.MissingConfidence),
        ({"type": "rumour"}, attune.InvalidType),
        ({"content": "deploy \ud83d"}, attune.InvalidPayload),
        ({"relations": [{"type": "contradicts", "target_id": "mem-0"}]}, attune.UnitNotFound),
    ],
)
async def test_a_refusal_raises_its_own_class(writer, changes, error):
    with pytest.raises(error) as refused:
        await writer.record(**finding() | changes)
    assert type(refused.value) is error
    assert refused.value.operation == "RECORD"


async def test_a_misspelt_key_is_refused_by_name(reader):
    with pytest.raises(attune.InvalidPayload, match="max_token: unknown key"):
        await reader.attune(scope={"max_token": 100})


async def test_registering_resumes_unless_told_not_to(field, writer):
    assert (await field.register(id="writer", role="researcher")).id == writer.id
    with pytest.raises(attune.AgentIdTaken):
        await field.register(id="writer", role="researcher", resume=False)


async def test_an_agent_acts_in_its_session(field, reader):
    inside = await field.register(id="inside", role="researcher", session_id="launch")
    colleague = await field.register(id="colleague", role="strategist", session_id="launch")
    await record(inside, "The launch is in May.")
    assert contents(await colleague.attune()) == ["The launch is in May."]
    assert contents(await reader.attune()) == []


async def test_a_conflict_is_listed_until_one_side_is_retracted(field, writer, reader):
    [first] = await record(writer, "Retries are on.")
    second = await reader.record(**finding("Retries are off.", relations=[{"type": "contradicts", "target_id": first}]))
    listed = await field.conflicts()
    assert [conflict.id for conflict in listed] == second.conflicts_detected
    assert (await reader.detect(filter={"involving_agents": ["writer"]})).conflicts == listed
    assert (await writer.retract(first, reason="Misread")).conflicts_closed == second.conflicts_detected
    assert await field.conflicts() == []


async def test_lists_page_by_themselves(field, writer, reader):
    ids = await record(writer, *(f"Fact {number}" for number in range(5)))
    await record(reader, "Another author's fact")
    assert [unit.id async for unit in field.units(author="writer", page_size=2)] == ids
    assert [agent.id for agent in await field.agents()] == ["writer", "reader"]
    assert (await field.status()).units == 6


@pytest.mark.parametrize("id", ["..", "a?b#c", "50%"])
async def test_an_id_cannot_leave_its_place_in_a_path(field, id):
    with pytest.raises(attune.UnitNotFound):
        await field.unit(id)


async def test_a_batch_gives_each_unit_its_own_outcome(writer):
    first, second, third = await writer.record_batch(
        [finding("One"), finding("a\0b"), attune.RecordPayload(**finding("Three"))]
    )
    assert isinstance(second, attune.InvalidPayload)
    assert [unit.id async for unit in writer.units()] == [first.memory_unit_id, third.memory_unit_id]
    assert writer.epoch == third.epoch


async def test_a_batch_over_the_limit_is_stored_in_order(writer):
    outcomes = await writer.record_batch(finding(f"Fact {number}") for number in range(501))
    assert len(outcomes) == 501
    assert [unit.id async for unit in writer.units()] == [outcome.memory_unit_id for outcome in outcomes]


async def test_an_agent_that_left_stays_out(field, writer):
    assert (await writer.deregister()).status == "ok"
    with pytest.raises(attune.AgentNotRegistered):
        await writer.record(**finding())
    assert await field.agents() == []


async def test_an_agent_that_was_removed_registers_again(field, writer):
    lead = await field.register(id="lead", role="lead", authority=8)
    for act in (lambda: writer.record(**finding()), lambda: writer.record_batch([finding()])):
        assert (await lead.deregister("writer")).status == "ok"
        await act()
    assert (await field.status()).units == 2


async def test_the_life_of_a_key(sqlite_node, operator):
    tenant = uuid4().hex
    first = await operator.create_key(name="first", authority=4, field=tenant)
    second = await operator.create_key(name="second", authority=4, field=tenant)
    async with attune.connect(sqlite_node.url, token=first.token) as field:
        agent = await field.register(id="team/ana", role="analyst")
        assert (await operator.move_agent("team/ana", key_id=second.id)).id == "team/ana"
        with pytest.raises(attune.Forbidden):
            await agent.attune()
        assert (await operator.rotate_key(first.id)).token != first.token
        with pytest.raises(attune.Unauthenticated):
            await field.status()
    await operator.revoke_key(first.id)
    revoked = {key.name: key.revoked for key in await operator.keys() if key.field == tenant}
    assert revoked == {"first": True, "second": False}


async def test_health(field):
    assert (await field.health()).status == "alive"
    assert (await field.ready()).status in ("ready", "degraded")
