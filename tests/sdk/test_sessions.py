import pytest

import attune
from tests.sdk.samples import contents, record


async def test_an_agent_acts_in_a_session_and_outside_it(writer, reader):
    session = await writer.sessions.create(goal="Price the launch")
    await record(writer.in_session(session.id), "Inside")
    await record(writer, "Outside")
    guest = reader.in_session(session.id)
    with pytest.raises(attune.SessionNotFound):
        await guest.attune()
    assert set((await guest.sessions.join()).members) == {"writer", "reader"}
    assert (contents(await guest.attune()), contents(await reader.attune())) == (["Inside"], ["Outside"])
    assert guest.epoch == reader.epoch
    assert (await reader.sessions.leave(session.id)).members == ["writer"]


async def test_a_closed_session_takes_only_whom_its_creator_admits(field, writer):
    await writer.sessions.create("deal", open=False, inherit=True, role_visibility={"intern": ["decision"]})
    late = await field.register(id="late", role="intern", session_id="deal")
    assert (late.joined, writer.joined) == (False, True)
    await writer.sessions.admit("deal", agent_id="late")
    session = await late.sessions.get()
    assert (session.open, session.inherit, session.role_visibility) == (False, True, {"intern": ["decision"]})


async def test_a_session_is_paused_resumed_and_ended(field):
    agent = await field.register(id="lead", role="lead", session_id="first")
    assert (await agent.sessions.create()).id != "first"
    assert (await agent.sessions.pause()).status == "paused"
    with pytest.raises(attune.InvalidTransition):
        await record(agent, "Too early")
    assert (await agent.sessions.resume()).status == "active"
    assert (await agent.sessions.end()).status == "ended"
