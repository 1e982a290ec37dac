import pytest

import attune
from tests.sdk.samples import finding


async def test_a_task_goes_from_pending_to_completed(writer, reader):
    first = await writer.tasks.create(title="Size the market")
    await writer.tasks.create("plan", depends_on=[first.id])
    assert (await reader.tasks.claim(first.id)).assignee == "reader"
    with pytest.raises(attune.InvalidTransition):
        await writer.tasks.claim(first.id)
    await reader.tasks.start(first.id)
    assert (await reader.tasks.block(first.id, result="No data")).state == "blocked"
    assert [task.id for task in await reader.tasks.heartbeat()] == [first.id]
    await reader.tasks.complete(first.id, result={"growth": 0.09})
    assert (await writer.tasks.get(first.id)).result == {"growth": 0.09}

    await writer.tasks.assign("plan", assignee="reader")
    assert (await reader.tasks.fail("plan", result=False)).state == "failed"
    assert (await writer.tasks.cancel((await writer.tasks.create()).id)).state == "cancelled"
    assert [task.id for task in await writer.tasks.list(assignee="reader")] == [first.id, "plan"]


async def test_a_handoff_comes_with_a_context(writer, reader):
    await writer.tasks.create("launch")
    await writer.tasks.claim("launch")
    await writer.record(
        **finding("We launch in May.", type="decision", intent={"purpose": "Plan", "task_id": "launch"})
    )
    await writer.tasks.offer("launch", to_agent="reader")
    assert (await reader.tasks.reject("launch", note="Busy")).task.assignee == "writer"
    await writer.tasks.offer("launch", to_agent="reader", note="Now, then")
    accepted = await reader.tasks.accept("launch", max_tokens=900)
    assert (accepted.task.assignee, accepted.context.context_budget.tokens_budget) == ("reader", 900)
    assert "<content>We launch in May.</content>" in accepted.context.render()
