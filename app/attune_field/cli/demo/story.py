"""What the demo's agents do. All of it goes through the public SDK. The company and its figures are made up."""

from dataclasses import dataclass
from typing import NamedTuple

from attune import Agent, AgentInfo, Context, Field, MemoryUnit, Notification, UnitType

_PUSH_SECONDS = 30


class Note(NamedTuple):
    type: UnitType
    content: str
    purpose: str
    confidence: float
    reasoning: str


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

SECOND_OPINION = Note(
    "finding",
    "The German clinic software market is growing only 9% a year.",
    "Check market size and growth before sizing the servers",
    0.85,
    "Counted from the national register of clinics",
)
_DISPUTE = "The national register shows 9% growth, not 23%."


@dataclass
class Story:
    agents: list[AgentInfo]
    recorded: list[MemoryUnit]
    given: dict[str, Context]
    """What each agent was given, by its id."""
    second_opinion: MemoryUnit
    pushed: list[Notification]
    disputed: Context
    """What the strategist is given once the two findings clash."""


async def play(field: Field) -> Story:
    researcher = await field.register(id="researcher", role="researcher", interests=["German clinics"])
    strategist = await field.register(id="strategist", role="strategist", interests=["market growth", "pricing"])
    engineer = await field.register(id="engineer", role="engineer", interests=["server capacity", "data hosting"])

    recorded = [await _record(researcher, note) for note in RESEARCH]
    given = {agent.id: await agent.attune(scope={"max_units": 2}) for agent in (strategist, engineer)}

    async with await strategist.subscribe(events=["memory.recorded", "conflict.detected"]) as stream:
        second_opinion = await _record(engineer, SECOND_OPINION, contradicts=recorded[0])
        pushed = [await stream.receive(_PUSH_SECONDS) for _ in ("the finding", "its conflict")]

    disputed = await strategist.attune(scope={"max_units": 2}, context_hint="How fast is the German market growing?")
    agents = [researcher.info, strategist.info, engineer.info]
    return Story(agents, recorded, given, second_opinion, [each for each in pushed if each], disputed)


async def _record(author: Agent, note: Note, contradicts: MemoryUnit | None = None) -> MemoryUnit:
    made = await author.record(
        type=note.type,
        content=note.content,
        intent={"purpose": note.purpose},
        confidence={"score": note.confidence, "reasoning": note.reasoning},
        relations=[{"type": "contradicts", "target_id": contradicts.id, "description": _DISPUTE}]
        if contradicts
        else [],
    )
    return await author.unit(made.memory_unit_id)
