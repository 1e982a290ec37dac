"""How two claims differ."""

from dataclasses import dataclass
from typing import Self

from attune_field.conflicts.claims import Claim
from attune_field.conflicts.values import Value
from attune_field.conflicts.vocabulary import opposites


@dataclass(frozen=True, slots=True)
class Contrast:
    earlier: Claim
    later: Claim
    shared: set[str]
    only_earlier: set[str]
    only_later: set[str]
    """Words that the other claim lacks, apart from the opposed ones."""
    opposed: tuple[str, str] | None
    clashing: list[tuple[Value, Value]]
    agreeing: list[tuple[Value, Value]]

    @classmethod
    def of(cls, earlier: Claim, later: Claim) -> Self:
        shared = earlier.words.keys() & later.words.keys()
        only_earlier, only_later = earlier.words.keys() - shared, later.words.keys() - shared
        opposed = _opposed(only_earlier, only_later)
        if opposed:
            only_earlier.remove(opposed[0])
            only_later.remove(opposed[1])
        return cls(earlier, later, shared, only_earlier, only_later, opposed, *_compared(earlier.values, later.values))

    @property
    def is_denied(self) -> bool:
        return self.earlier.is_denial != self.later.is_denial

    @property
    def is_reversed(self) -> bool:
        """One says yes and the other no. "Not enabled" and "disabled" both say no."""
        return self.is_denied != bool(self.opposed)

    @property
    def differs(self) -> bool:
        other_words = self.only_earlier or self.only_later or self.opposed or not self.is_in_order
        return bool(other_words or self.clashing or self.is_denied)

    @property
    def numbers_differ(self) -> bool:
        """They name different things by number: ticket 12 and ticket 13, db-1 and db-2."""
        return all(any(word[-1].isdigit() for word in side) for side in (self.only_earlier, self.only_later))

    @property
    def is_in_order(self) -> bool:
        """Unlike "A is faster than B" and "B is slower than A"."""
        one, other = ([word for word in each.words if word in self.shared] for each in (self.earlier, self.later))
        return one == other

    @property
    def is_plain(self) -> bool:
        """They say the same in the same words, but for one value or one reversal."""
        if self.only_earlier or self.only_later or not self.shared or self.earlier.is_hedged or self.later.is_hedged:
            return False
        if len(self.earlier.values) != len(self.later.values) or self.earlier.periods != self.later.periods:
            return False
        if self.is_reversed:
            return self.is_in_order and not self.clashing and not any(a.side or b.side for a, b in self.agreeing)
        return len(self.clashing) == 1 and not self.earlier.is_denial and not self.opposed

    def in_like_terms(self) -> tuple[str, str]:
        """Both texts, with values that agree written alike: a language model can neither convert nor compare them."""
        text = self.later.text
        for one, other in reversed(self.agreeing):
            text = f"{text[: other.start]}{one.text}{text[other.end :]}"
        return self.earlier.text, text


def _opposed(ones: set[str], others: set[str]) -> tuple[str, str] | None:
    return min(((one, other) for one in ones for other in opposites(one) & others), default=None)


def _compared(
    ones: tuple[Value, ...], others: tuple[Value, ...]
) -> tuple[list[tuple[Value, Value]], list[tuple[Value, Value]]]:
    """Each value is paired once, with one that agrees if there is any."""
    free, unmatched, agreeing, clashing = list(ones), [], [], []
    for other in others:
        fitting = [one for one in free if one.dimension == other.dimension and one.agrees_with(other)]
        if fitting:
            one = next((each for each in fitting if each.text == other.text), fitting[0])
            agreeing.append((one, other))
            free.remove(one)
        else:
            unmatched.append(other)
    for other in unmatched:
        if rival := next((one for one in free if one.dimension == other.dimension), None):
            clashing.append((rival, other))
            free.remove(rival)
    return clashing, agreeing
