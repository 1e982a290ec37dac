"""What the demo's agents do. All of it goes through the public SDK. The company and its figures are made up."""

import asyncio
from dataclasses import dataclass

from attune import Agent, AgentInfo, Context, Field, MemoryUnit, MergeAnswer, Notification, Stream
from attune_field.cli.demo.note import Note

_PUSH_SECONDS = 30
_QUESTION = "How fast is the German market growing?"

RESEARCH = [
    Note(
        "finding",
        "The German clinic software market is growing 23% a year.",
        "Estimate market size and growth for the launch",
        0.7,
        "One vendor's report",
    ),
    Note(
        "constraint",
        "Patient data must be stored on servers inside the EU.",
        "Set the hosting requirements for the launch",
        0.95,
        "In every clinic contract read so far",
    ),
    Note(
        "finding",
        "Competitors charge clinics 89 to 129 euros a month.",
        "Choose pricing for the launch",
        0.9,
        "Five public price lists",
    ),
    Note(
        "finding",
        "The booking API times out above 400 requests a second.",
        "Plan server capacity for the launch",
        0.85,
        "Three load tests agree",
    ),
    Note(
        "observation",
        "The team lunch has moved to Thursday.",
        "Keep the calendar current",
        1.0,
        "It is in the invitation",
    ),
]

PLAN = Note(
    "decision",
    "We hire three sales people in Berlin before the launch.",
    "Staff the launch",
    0.8,
    "The market grows fast enough to pay for them",
)

SECOND_OPINION = Note(
    "finding",
    "The German clinic software market is growing 9% a year.",
    "Check market size and growth before sizing the servers",
    0.85,
    "Counted from the national register of clinics",
)


@dataclass
class Dispute:
    second_opinion: MemoryUnit
    pushed: list[Notification]
    disputed: Context
    """What the strategist is given while the two findings clash."""
    merged: MergeAnswer
    stale: Notification
    """How the strategist is told that the figure it planned on has lost."""
    settled: Context


@dataclass
class Story:
    agents: list[AgentInfo]
    recorded: list[MemoryUnit]
    given: dict[str, Context]
    """What each agent was given, by its id."""
    plan: MemoryUnit
    dispute: Dispute
    degraded: str | None
    """Which model the Field had to do without."""


async def play(field: Field) -> Story:
    researcher = await field.register(id="researcher", role="researcher", interests=["German clinics"])
    strategist = await field.register(id="strategist", role="strategist", interests=["market growth", "pricing"])
    engineer = await field.register(id="engineer", role="engineer", interests=["server capacity", "data hosting"])

    recorded = [await note.by(researcher) for note in RESEARCH]
    given = {agent.id: await agent.attune(scope={"max_units": 2}) for agent in (strategist, engineer)}
    plan = await PLAN.by(strategist, depends_on=recorded[:1])
    dispute = await _dispute(researcher, strategist, engineer)

    agents = [researcher.info, strategist.info, engineer.info]
    return Story(agents, recorded, given, plan, dispute, (await field.ready()).reason)


async def _dispute(researcher: Agent, strategist: Agent, engineer: Agent) -> Dispute:
    async with await strategist.subscribe(events=["memory.recorded", "conflict.detected"]) as stream:
        second_opinion = await SECOND_OPINION.by(engineer)
        # On a busy machine the conflict is found after RECORD has answered, so it is taken from the push.
        pushed = [await _next(stream) for _ in ("the finding", "its conflict")]
    disputed = await strategist.attune(scope={"max_units": 2}, context_hint=_QUESTION)

    async with await strategist.subscribe(events=["context.stale"]) as stream:
        merged = await researcher.merge(
            pushed[-1].conflict_id or "", strategy="confidence_weighted", rationale="A count beats a vendor's estimate."
        )
        while not (stale := await _next(stream)).replaced_by:
            pass  # Word of the dispute itself can come this late.
    settled = await strategist.attune(scope={"max_units": 1}, context_hint=_QUESTION)
    return Dispute(second_opinion, pushed, disputed, merged, stale, settled)


async def _next(stream: Stream) -> Notification:
    async with asyncio.timeout(_PUSH_SECONDS):
        return await anext(stream)
