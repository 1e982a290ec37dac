"""The forms in which one unit can be given, and what each costs. None is worked out until it is asked for."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple

from pydantic import BaseModel

from attune_field.ranking.summary import GAP, abstract, summarise
from attune_field.ranking.tokens import CHARACTERS_PER_TOKEN, estimate_tokens
from attune_protocol.attunement import Format, ScopedUnit, UnitRef
from attune_protocol.units import Confidence, Intent, MemoryUnit, Relation
from attune_protocol.wire import MAX_NAME_LENGTH

SHORT = 600
"""A unit of no more tokens than this, as serialised, gains too little from a summary to be given one unasked."""

FRAME = 120
"""No unit costs less, for its keys alone. With less room than this, there is no need to look at one."""

_SUMMARY_TOKENS = 120
_ASIDE_TOKENS = 40
"""For each of the texts beside the content: purpose, question, reasoning and the like."""
_RELATIONS = 3


class Form(NamedTuple):
    entry: ScopedUnit
    cost: int

    @classmethod
    def of(cls, entry: ScopedUnit) -> "Form":
        return cls(entry, cost_of(entry))


def cost_of(part: BaseModel) -> int:
    return estimate_tokens(part.model_dump_json()) + 2  # For the comma or brackets around it.


class Forms:
    def __init__(self, entry: ScopedUnit, format: Format, wanted_terms: Collection[str]) -> None:
        self._entry, self._format, self._wanted = entry, format, wanted_terms
        unit = entry.memory_unit
        self._unit = unit if isinstance(unit, MemoryUnit) and format != "ids_only" else None

    @cached_property
    def _asked(self) -> Form:
        """In the format that the caller asked for."""
        if self._unit is None:
            return self._reference
        return Form.of(self._entry) if self._format == "full" else self._summary(self._unit)

    @cached_property
    def size(self) -> int:
        """About what it costs as asked, without reading a long content."""
        if self._unit is None or len(self._unit.content) <= CHARACTERS_PER_TOKEN * SHORT:
            return self._asked.cost
        return SHORT + (len(self._unit.content) // CHARACTERS_PER_TOKEN if self._format == "full" else 0)

    @cached_property
    def _reference(self) -> Form:
        reference = UnitRef(id=self._entry.memory_unit.id)
        return Form.of(self._entry.model_copy(update={"memory_unit": reference, "format": "ids_only"}))

    def could_fit(self, room: float) -> bool:
        """A guess that spares summarising: there is room for more than what surrounds the content."""
        return self.size <= room or (self._unit is not None and self._bare.cost < room)

    def as_asked(self, room: float) -> Form | None:
        # `size` is rough, but a content is never cheaper than its length says.
        return self._asked if self.size - SHORT <= room and self._asked.cost <= room else None

    def id_only(self, room: float) -> Form | None:
        return self._reference if self._reference.cost <= room else None

    def least(self, room: float) -> Form | None:
        """The smallest form that still tells the point, if it fits."""
        if self._unit is None:
            return self.id_only(room)
        return self._gist if self._bare.cost < room and self._gist.cost <= room else None

    def usual(self, room: float) -> Form | None:
        """Whole if it is short, else a summary. Less if there is less room."""
        if self._unit is None or self.size <= SHORT:
            return self.most(room)
        if self._bare.cost >= room:
            return None
        summary = self._summary(self._unit)
        return summary if summary.cost <= room else self.most(room)

    def most(self, room: float) -> Form | None:
        """As much as fits, provided that it tells the point."""
        if self._unit and room < FRAME:
            return None
        if form := self.as_asked(room):
            return form
        least = self.least(room)
        return least and (self._fitted(room, abstract) or least)

    def anything(self, room: float) -> Form | None:
        """Whatever sentences fit, with as little as can be around them."""
        return self._fitted(room, summarise)

    def _fitted(self, room: float, shorten: Callable[[str, Collection[str], int], str | None]) -> Form | None:
        if self._unit is None:
            return None
        tokens = int(min(room - self._bare.cost, _SUMMARY_TOKENS if self._format == "summary" else room))
        while tokens > 0 and (content := shorten(self._unit.content, self._wanted, tokens)):
            if (form := _with_content(self._bare.entry, content)).cost <= room:
                return form
            tokens = min(tokens, estimate_tokens(content)) - int(form.cost - room)  # JSON's escapes took it over.
        return None

    @cached_property
    def _bare(self) -> Form:
        """All that a valid unit must have but for its content."""
        assert self._unit
        unit = _trimmed(self._unit, "", bare=True)
        return Form.of(self._entry.model_copy(update={"memory_unit": unit, "format": "summary", "signals": {}}))

    @cached_property
    def _gist(self) -> Form:
        assert self._unit
        form = _with_content(self._bare.entry, abstract(self._unit.content, self._wanted, 0))
        return self._asked if self.size <= form.cost and self._asked.cost <= form.cost else form

    def _summary(self, unit: MemoryUnit) -> Form:
        brief = _trimmed(unit, abstract(unit.content, self._wanted, _SUMMARY_TOKENS), bare=False)
        return Form.of(self._entry.model_copy(update={"memory_unit": brief, "format": "summary"}))


def _with_content(entry: ScopedUnit, content: str) -> Form:
    return Form.of(entry.model_copy(update={"memory_unit": entry.memory_unit.model_copy(update={"content": content})}))


def _trimmed(unit: MemoryUnit, content: str, *, bare: bool) -> MemoryUnit:
    task_id, question = unit.intent.task_id, unit.intent.question
    intent = Intent(
        purpose=_aside(unit.intent.purpose),
        task_id=task_id if len(task_id or "") <= MAX_NAME_LENGTH else None,
        question=_aside(question) if question and not bare else None,
    )
    confidence = unit.confidence and _trimmed_confidence(unit.confidence, bare=bare)
    relations = [] if bare else [Relation(type=r.type, target_id=r.target_id) for r in unit.relations[:_RELATIONS]]
    changes = {"content": content, "intent": intent, "confidence": confidence, "relations": relations}
    return unit.model_copy(update=changes)


def _trimmed_confidence(confidence: Confidence, *, bare: bool) -> Confidence:
    return Confidence(
        score=confidence.score,
        reasoning=confidence.reasoning and _aside(confidence.reasoning),
        evidence=[] if bare else _first_of(confidence.evidence),
        assumptions=[] if bare else _first_of(confidence.assumptions),
    )


def _first_of(texts: list[str]) -> list[str]:
    return [*map(_aside, texts[:1]), *([GAP] if len(texts) > 1 else [])]


def _aside(text: str) -> str:
    return summarise(text, (), _ASIDE_TOKENS) or (GAP if text else text)
