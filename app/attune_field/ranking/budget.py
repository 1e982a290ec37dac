"""Choose what an answer holds: the most worth for its slots and its tokens."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from attune_field.ranking.forms import SHORT, Form, Forms, cost_of
from attune_protocol.attunement import Format, ScopedUnit
from attune_protocol.conflicts import Conflict
from attune_protocol.errors import InvalidPayload

_SUMMARY_SHARE = 0.8
"""How much of a long unit's worth is in its summary."""
_CLEARLY_MORE = 1.5


@dataclass(frozen=True)
class Candidate:
    entry: ScopedUnit
    conflicts: Sequence[Conflict]
    binding: bool = False
    """A constraint or a directive that bears on the task."""


@dataclass(frozen=True)
class Packed:
    record: list[ScopedUnit]
    conflicts: list[Conflict]
    tokens_used: int


def pack(
    candidates: Sequence[Candidate],
    own_conflicts: Sequence[Conflict],
    *,
    max_units: int,
    max_tokens: int | None,
    format: Format,
    wanted_terms: Collection[str],
    in_order: bool,
) -> Packed:
    """Candidates come best first, or with `in_order` oldest first, and the record keeps their order."""
    offers = [_Offer(each, format, wanted_terms) for each in candidates]
    limit = math.inf if max_tokens is None else max_tokens
    load = _prefix(offers[:max_units], limit) if in_order else _best(offers, max_units, limit)
    for conflict in own_conflicts:
        load.add_conflict(conflict)
    taken = [offer for offer in offers if offer in load.forms]
    conflicts = {each.id: each for offer in taken for each in offer.candidate.conflicts} | load.conflicts
    return Packed([load.forms[offer].entry for offer in taken], list(conflicts.values()), load.used)


@dataclass(eq=False)
class _Offer:
    candidate: Candidate
    format: Format
    wanted_terms: Collection[str]

    @cached_property
    def forms(self) -> Forms:
        return Forms(self.candidate.entry, self.format, self.wanted_terms)

    @property
    def worth(self) -> float:
        """Cubed, so that one unit that is likely needed outweighs a handful that are likely not."""
        return self.candidate.entry.relevance_score**3

    @cached_property
    def conflict_costs(self) -> dict[str, int]:
        return {conflict.id: cost_of(conflict) for conflict in self.candidate.conflicts}

    def could_fit(self, limit: float) -> bool:
        return limit == math.inf or self.forms.could_fit(limit - sum(self.conflict_costs.values()))


_Shape = Callable[[Forms, float], Form | None]


class _Load:
    """What has been taken so far. It cannot be made to go over its limit."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self.forms: dict[_Offer, Form] = {}
        self.conflicts: dict[str, Conflict] = {}
        self.used = 0

    @property
    def worth(self) -> float:
        return sum(offer.worth for offer in self.forms)

    def take(self, offer: _Offer, shape: _Shape) -> bool:
        """Add the unit together with its conflicts, or give more of one that is already in."""
        paid = self.forms[offer].cost if offer in self.forms else 0
        owed = sum(cost for conflict_id, cost in offer.conflict_costs.items() if conflict_id not in self.conflicts)
        room = self._limit - self.used - owed + paid
        form = shape(offer.forms, room)
        if form is None or not paid <= form.cost <= room:
            return False
        self.forms[offer] = form
        self.conflicts.update({conflict.id: conflict for conflict in offer.candidate.conflicts})
        self.used += form.cost + owed - paid
        return True

    def add_conflict(self, conflict: Conflict) -> None:
        if conflict.id not in self.conflicts and self.used + (cost := cost_of(conflict)) <= self._limit:
            self.conflicts[conflict.id] = conflict
            self.used += cost


def _prefix(offers: list[_Offer], limit: float) -> _Load:
    """Catching up may skip nothing, and must always get somewhere."""
    load = _Load(limit)
    for offer in offers:
        if load.take(offer, Forms.as_asked):
            continue
        # A unit comes only once, so one that is left for the next call may come whole.
        if not load.forms and not any(load.take(offer, shape) for shape in (Forms.most, Forms.anything, Forms.id_only)):
            raise InvalidPayload("scope.max_tokens: too few to catch up past the next unit", "Raise max_tokens.")
        break
    return load


def _best(offers: list[_Offer], max_units: int, limit: float) -> _Load:
    load = _Load(limit)
    if all(load.take(offer, Forms.as_asked) for offer in chain(*_seats(offers, max_units, math.inf))):
        return load
    load = _squeeze(offers, max_units, limit)
    if not load.forms:
        any(load.take(offer, Forms.anything) for offer in offers)
        return load
    # The best unit is always given, unless even its least, with its conflicts, shuts out several nearly as good.
    best, alone = next(iter(load.forms)), _Load(limit / 2)
    if not alone.take(best, Forms.least):
        without = _squeeze([offer for offer in offers if offer is not best], max_units, limit)
        if without.worth > _CLEARLY_MORE * load.worth:
            return without
    return load


def _seats(offers: list[_Offer], max_units: int, limit: float) -> tuple[list[_Offer], list[_Offer]]:
    """Those with a reserved slot, which are the best and then the binding ones, and those with an ordinary one."""

    def able(among: Iterable[_Offer], count: int) -> list[_Offer]:
        return list(islice((offer for offer in among if offer.could_fit(limit)), count))

    best = list(islice((offer for offer in offers if limit == math.inf or _Load(limit).take(offer, Forms.least)), 1))
    share = min(max(1, max_units // 3), max_units - 1)
    reserved = best + able((offer for offer in offers if offer.candidate.binding and offer not in best), share)
    return reserved, able((offer for offer in offers if offer not in reserved), max_units - len(reserved))


def _squeeze(offers: list[_Offer], max_units: int, limit: float) -> _Load:
    load = _Load(limit)
    reserved, ordinary = _seats(offers, max_units, limit)
    for offer in reserved:
        load.take(offer, Forms.least)
    for offer in reserved:
        if offer.candidate.binding:
            load.take(offer, Forms.usual)
    steps = [step for offer in reserved + ordinary for step in _steps(offer)]
    for step in sorted(steps, key=lambda step: -step.worth_per_token):
        load.take(step.offer, step.shape)
    for offer in offers:
        if len(load.forms) < max_units and offer not in load.forms:
            load.take(offer, Forms.most)
    return load


class _Step(NamedTuple):
    worth_per_token: float
    offer: _Offer
    shape: _Shape


def _steps(offer: _Offer) -> list[_Step]:
    """A short unit is taken in one step. A long one takes two: its summary, and then the rest."""
    size, conflicts = offer.forms.size, sum(offer.conflict_costs.values())
    if size <= SHORT:
        return [_Step(offer.worth / (size + conflicts), offer, Forms.usual)]
    summary = _SUMMARY_SHARE * offer.worth / (SHORT + conflicts)
    rest = (1 - _SUMMARY_SHARE) * offer.worth / (size - SHORT)
    return [_Step(summary, offer, Forms.usual), _Step(min(summary, rest), offer, Forms.most)]
