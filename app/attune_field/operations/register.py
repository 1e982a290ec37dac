"""REGISTER: an agent joins the field, and the session that its envelope names."""

from attune_field.operations.call import Call
from attune_field.operations.capabilities import CAPABILITIES
from attune_field.security.screening import check_limit
from attune_field.store import agents
from attune_field.store.agents import Agent
from attune_field.store.transaction import Transaction
from attune_protocol.agents import RegisterAnswer, RegisterPayload
from attune_protocol.authority import Authority
from attune_protocol.errors import AgentIdTaken, Forbidden, InvalidPayload, UnsupportedOperation


async def register(call: Call, payload: RegisterPayload) -> RegisterAnswer:
    key, session_id = call.caller.key, call.envelope.session_id
    if payload.id != call.envelope.agent_id:
        raise InvalidPayload("id: must be the envelope's agent_id")
    check_limit("interests", len(payload.interests), call.node.settings.max_interests)
    if missing := [name for name in payload.required_operations if name not in CAPABILITIES.supported_operations]:
        raise UnsupportedOperation(f"required_operations: this Field lacks {', '.join(missing[:20])}")
    authority = min(key.authority, Authority.SENIOR.value) if payload.authority is None else payload.authority
    if authority > key.authority:
        raise Forbidden(f"authority: {authority} is more than the key's {key.authority}")

    async def check_owner(tx: Transaction) -> None:
        if (known := await agents.get(tx, payload.id)) and known.key_id != key.id:
            raise AgentIdTaken(f"agent id {payload.id!r} belongs to another key", "Choose another id.")

    async def work(tx: Transaction) -> RegisterAnswer:
        known = await agents.get(tx, payload.id)
        if known and known.registered and not payload.resume:
            raise AgentIdTaken(f"agent {payload.id!r} is already registered")
        tx.tick(call.envelope.epoch)
        joined = tx.log("agent.joined", agent_id=payload.id, session_id=session_id, key_id=key.id, authority=authority)
        position = known.position if known else joined.position
        agent = Agent(payload.id, position, key.id, payload.role, payload.interests, authority)
        await agents.save(tx, agent)
        if session_id is not None:
            await _enter(tx, agent, session_id)
        return RegisterAnswer(agent=agent.info(), field_capabilities=CAPABILITIES, epoch=tx.epoch)

    return await call.write(RegisterAnswer, work, check_owner)


async def _enter(tx: Transaction, agent: Agent, session_id: str) -> None:
    if not await agents.session_exists(tx, session_id):
        # An observer may be the first to arrive, but does not get a creator's rights by that.
        creator = agent.id if agent.authority >= Authority.STANDARD else None
        await agents.create_session(tx, session_id, creator)
        tx.log("session.created", agent_id=creator, session_id=session_id)
    standing = await agents.standing(tx, agent.id, session_id)
    if standing and not standing.is_member:
        await agents.join(tx, agent.id, session_id)
