"""Labelled sets, each read as worlds: the units of one space, and what was asked of it."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from attune_protocol.units import Confidence, Intent, MemoryUnit, Relation, Source


@dataclass(frozen=True)
class Question:
    agent_id: str
    role: str
    interests: list[str]
    hint: str | None
    relevant: set[str]


@dataclass
class World:
    units: list[MemoryUnit] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def record(
        self,
        key: str,
        agent: str,
        content: str,
        *,
        type: Any = "finding",
        purpose: str = "Keep a record",
        task_id: str | None = None,
        confidence: float = 0.8,
        relations: Any = (),
        at: datetime | None = None,
    ) -> None:
        unit = MemoryUnit(
            id=key,
            mode="committed",
            type=type,
            content=content,
            intent=Intent(purpose=purpose, task_id=task_id),
            confidence=Confidence(score=confidence),
            source=Source(agent_id=agent, agent_role=agent, session_id=None, timestamp=datetime.now(UTC)),
            relations=[Relation(type=each["type"], target_id=each["target"]) for each in relations],
            status="active",
            epoch=len(self.units) + 1,
            occurred_at=at,
        )
        self.units.append(unit)

    def ask(self, hint: str, relevant: set[str]) -> None:
        if relevant:
            self.questions.append(Question("reader", "assistant", [], hint, relevant))


def teams(folder: Path) -> Iterator[World]:
    for path in sorted(folder.glob("teams/*.json")):
        team, world = json.loads(path.read_bytes()), World()
        agents = {agent["id"]: agent for agent in team["agents"]}
        for unit in team["units"]:
            world.record(**unit)
        for need in team["needs"]:
            agent = agents[need["agent"]]
            world.questions.append(
                Question(agent["id"], agent["role"], agent["interests"], need["hint"], set(need["relevant"]))
            )
        yield world


def dialogues(folder: Path) -> Iterator[World]:
    for path in sorted(folder.glob("dialogues/*.json")):
        dialogue, world = json.loads(path.read_bytes()), World()
        for meeting in dialogue["meetings"]:
            at = datetime.fromisoformat(meeting["at"])
            for key, speaker, text in meeting["turns"]:
                world.record(key, speaker, f"{speaker}: {text}", type="observation", task_id=meeting["at"], at=at)
        for question in dialogue["questions"]:
            world.ask(question["text"], set(question["evidence"]))
        yield world


def conversations(folder: Path) -> Iterator[World]:
    """LoCoMo, as its authors publish it."""
    for path in folder.glob("locomo*.json"):
        for sample in json.loads(path.read_bytes()):
            talk, world = sample["conversation"], World()
            for part in sorted((key for key in talk if key[8:].isdigit()), key=lambda key: int(key[8:])):
                at = datetime.strptime(talk[f"{part}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
                for turn in talk[part]:
                    text = f"{turn['speaker']}: {turn['text']}"
                    text += f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
                    world.record(turn["dia_id"], turn["speaker"], text, type="observation", task_id=part, at=at)
            known = {unit.id for unit in world.units}
            for question in sample["qa"]:
                if question["category"] != 5:  # These have no answer in the conversation.
                    cited = re.findall(r"D\d+:\d+", " ".join(question.get("evidence", [])))
                    world.ask(question["question"], known.intersection(cited))
            yield world


def documents(folder: Path) -> Iterator[World]:
    """`corpus.jsonl` has id, title and text. `queries.jsonl` has text and the ids that are relevant."""
    for path in folder.glob("documents/corpus.jsonl"):
        world = World()
        for document in map(json.loads, path.read_bytes().splitlines()):
            if document["text"].strip():
                world.record(str(document["id"]), "librarian", f"{document['title']} {document['text']}".strip())
        for query in map(json.loads, path.with_name("queries.jsonl").read_bytes().splitlines()):
            world.ask(query["text"], set(map(str, query["relevant"])))
        yield world


SETS: dict[str, Callable[[Path], Iterator[World]]] = {
    read.__name__: read for read in (teams, dialogues, conversations, documents)
}
OWN = Path(__file__).parent
