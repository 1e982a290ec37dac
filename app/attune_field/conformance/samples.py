"""What the suite records. The town is invented, so that nothing here contradicts a real unit."""

from typing import Any

ROLE = "harbour researcher"
"""At level 0 a Field may match units by the words of the reader's role alone."""

# A Field may find contradictions by itself and fold repeats, so no two of these are about the same thing.
FACTS = (
    "Velmoor harbour has a fish market.",
    "Volunteers painted the harbour lighthouse.",
    "Seals rest on the rocks beyond the harbour wall.",
    "A brass band rehearses in the harbour warehouse.",
    "Tide tables hang outside the harbour office.",
    "The harbour museum displays old ropes and maps.",
    "Children learn to swim near the harbour steps.",
    "Solar panels power the harbour crane.",
    "A bakery sells rye bread to harbour workers.",
    "Divers inspect the harbour moorings.",
    "Fog sometimes delays harbour traffic.",
    "A poet wrote a ballad about the harbour.",
    "Lavender grows along the harbour promenade.",
    "Customs officers keep a dog at the harbour.",
    "Timber arrives at the harbour by rail.",
    "Tourists rent bicycles at the harbour gate.",
)

CONTRADICTIONS = (
    ("The mooring fee in Velmoor harbour is 40 euros.", "The mooring fee in Velmoor harbour is 95 euros."),
    ("The harbour swing bridge is safe for lorries.", "The harbour swing bridge is not safe for lorries."),
)

PARAPHRASES = {
    "Physicians prescribed antibiotics against pneumonia.": "doctors giving medicine to sick patients",
    "Heavy rainfall and thunder are forecast overnight.": "stormy wet weather coming soon",
    "Our striker scored twice during Saturday's cup final.": "football match goals",
}
"""Each unit, and a need that it meets without sharing a word with it."""


def finding(content: str, **changes: Any) -> dict[str, Any]:
    """A valid RECORD payload. A key given as None is left out."""
    payload = {
        "mode": "committed",
        "type": "finding",
        "content": content,
        "intent": intent(),
        "confidence": confidence(0.8),
    }
    return {key: value for key, value in (payload | changes).items() if value is not None}


def intent(**more: str) -> dict[str, str]:
    return {"purpose": "Conformance check", **more}


def confidence(score: float, **more: Any) -> dict[str, Any]:
    return {"score": score, "reasoning": "Invented by the suite", **more}


def link(relation: str, target_id: str) -> list[dict[str, str]]:
    return [{"type": relation, "target_id": target_id}]


def long_question(subject: str) -> str:
    """Some 400 tokens that claim nothing."""
    return " ".join(f"Who has read page {page} of the harbour notes on {subject} with care?" for page in range(25))
