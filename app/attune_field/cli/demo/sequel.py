"""How the demo's launch goes on, so that the console has something in every view. It is all made up."""

import asyncio
import random
from typing import NamedTuple, Self

from attune import Agent, Field, MemoryUnit
from attune_field.cli.demo.note import Note
from attune_field.cli.demo.story import Story

_BETWEEN_NEWS_SECONDS = 12

_WILLING = Note(
    "finding",
    "Small clinics will pay up to 99 euros a month for online booking.",
    "Choose pricing for the launch",
    0.8,
    "Asked them directly",
    ("Interviews with 24 clinic managers", "Two pilot contracts signed at that price"),
)
_UNWILLING = Note(
    "finding",
    "Small clinics will pay up to 59 euros a month for online booking.",
    "Test pricing before the launch",
    0.8,
    "What they do counts for more than what they say",
    ("Pricing page test, 1,900 visitors", "Sign-ups fell by half at the next price up"),
)
_PILOTS = Note("observation", "Both pilot clinics have renewed.", "Follow the pilots", 0.9, "Their invoices are paid")
_PRICE = Note(
    "decision", "The launch plan costs 95 euros a month.", "Set the price", 0.75, "Mid-market, and affordable"
)
_TARGET = Note(
    "decision", "We aim for 400 paying clinics by June.", "Set the sales target", 0.6, "From price and staff"
)
_HOSTING = Note("decision", "We host in Frankfurt.", "Choose where to host", 0.9, "In the EU, and near the clinics")
_REMINDERS = Note(
    "finding", "SMS reminders are enabled for pilot clinics.", "Check features", 0.7, "The settings say so"
)
_NO_REMINDERS = Note(
    "observation", "SMS reminders are disabled for pilot clinics.", "Explain no-shows", 0.85, "None sent since Monday"
)
_DEAL = Note(
    "finding",
    "The largest clinic chain wants a 30% discount, and will sign in March.",
    "Prepare the negotiation",
    0.7,
    "Said in confidence",
    classification="SENSITIVE",
)
_NEWS = [
    Note("question", "Do clinics need a Turkish interface?", "Scope the first release", 0.5, "Three have asked"),
    Note("finding", "Most bookings are made after 6 pm.", "Plan support hours", 0.8, "A month of pilot data"),
    Note(
        "intention", "We will import calendars from the two biggest rivals.", "Ease switching", 0.7, "Often asked for"
    ),
    Note("assumption", "Receptionists choose the software.", "Aim the campaign", 0.55, "True of both pilots"),
]
_CITIES = ["Berlin", "Hamburg", "Munich", "Cologne", "Leipzig", "Bremen", "Dresden", "Essen"]
_CLINICS = ["dental practice", "physiotherapy clinic", "eye clinic", "family practice", "skin clinic"]


class Team(NamedTuple):
    researcher: Agent
    strategist: Agent
    engineer: Agent
    marketer: Agent

    @classmethod
    async def gather(cls, field: Field, story: Story) -> Self:
        known = [await field.register(id=each.id, role=each.role, interests=each.interests) for each in story.agents]
        marketer = await field.register(id="marketer", role="marketer", interests=["pricing", "campaigns"])
        return cls._make([*known, marketer])


async def furnish(field: Field, team: Team, story: Story) -> None:
    await _learn(field)
    await _divide_work(team)
    session = await team.strategist.sessions.create(id="chain-deal", goal="Sign the largest chain", open=False)
    await _DEAL.by(team.strategist.in_session(session.id))
    await _HOSTING.by(team.engineer, depends_on=[story.recorded[1]])
    await _NO_REMINDERS.by(team.marketer, contradicts=[await _REMINDERS.by(team.engineer)])
    await _disagree_on_price(team, story.recorded[2], story.plan)


async def keep_busy(team: Team) -> None:
    """Until it is cancelled."""
    news = iter(_NEWS)
    while True:
        await asyncio.sleep(_BETWEEN_NEWS_SECONDS)
        if note := next(news, None):
            await note.by(random.choice(team))
        else:
            content = f"Another {random.choice(_CLINICS)} in {random.choice(_CITIES)} asked for a trial."
            await team.marketer.record(type="observation", content=content, intent={"purpose": "Follow the demand"})


async def _disagree_on_price(team: Team, competitors: MemoryUnit, hiring: MemoryUnit) -> None:
    willing = await _WILLING.by(team.researcher)
    await _PILOTS.by(team.engineer, supports=[willing])
    for reader in (team.strategist, team.marketer):
        await reader.attune(scope={"max_units": 3}, context_hint="What will clinics pay?")
    price = await _PRICE.by(team.strategist, depends_on=[willing, competitors])
    await _TARGET.by(team.marketer, depends_on=[price, hiring])
    unwilling = await _UNWILLING.by(team.marketer)
    for conflict in (await team.strategist.detect(mode="check", target_id=unwilling.id)).conflicts:
        if conflict.unit_a == willing.id:
            why = "They are equally sure, and the price rests on it."
            await team.strategist.merge(conflict.id, strategy="confidence_weighted", rationale=why)


async def _divide_work(team: Team) -> None:
    researcher, strategist, engineer, marketer = team
    for task_id, title, agent in (
        ("market", "Size the German market", researcher),
        ("load", "Raise the booking API's limit", engineer),
        ("pricing", "Settle the launch price", strategist),
        ("campaign", "Draft the launch campaign", marketer),
    ):
        await agent.tasks.create(task_id=task_id, title=title)
        await agent.tasks.claim(task_id)
        await agent.tasks.start(task_id)
    await researcher.tasks.complete("market", result="It grows 9% a year.")
    await strategist.tasks.block("pricing", result="Two findings disagree on what clinics will pay.")
    await strategist.tasks.create(title="Publish the price list", depends_on=["pricing"])
    await strategist.tasks.create(title="Interview ten more clinics", assignee=researcher.id)


async def _learn(field: Field) -> None:
    for author, kind, text, successes in (
        ("marketer", "outreach", "Call clinics after lunch, when the front desk is quiet.", 1),
        ("engineer", "resilience", "Retry calendar imports with jitter, and give up after five tries.", 5),
        ("researcher", "research", "Check a vendor's market figure against a public register.", 9),
    ):
        memories = field.memories(author)
        pattern = await memories.remember(text, pattern_type=kind, classification="PUBLIC")
        for _ in range(successes):
            await memories.report(pattern.id, success=True)
