"""The relations between the units of one space."""

from typing import NamedTuple, get_args

import numpy as np

from attune_field.index.column import Column, Mask, Rows
from attune_protocol.units import RelationType

RELATIONS: tuple[RelationType, ...] = get_args(RelationType)


class Ties(NamedTuple):
    """Relations as seen from one end."""

    near: Rows
    far: Rows


class Links:
    def __init__(self) -> None:
        self.source = Column(np.intp)
        self.target = Column(np.intp)
        self.type = Column(np.int8)

    def add(self, source: int, type: RelationType, target: int) -> None:
        self.source.append(source)
        self.target.append(target)
        self.type.append(RELATIONS.index(type))

    def ties(self, near: Mask, far: Mask) -> Ties:
        """Those that join the two sets, in either direction."""
        source, target = self.source.values, self.target.values
        outward, inward = np.flatnonzero(near[source]), np.flatnonzero(near[target])
        ends = np.concatenate([source[outward], target[inward]]), np.concatenate([target[outward], source[inward]])
        kept = far[ends[1]]
        return Ties(ends[0][kept], ends[1][kept])

    def targets(self, type: RelationType, sources: Mask) -> Rows:
        targets: Rows = self.target.values[(self.type.values == RELATIONS.index(type)) & sources[self.source.values]]
        return targets
