"""Which units a scope asks for, before any is scored."""

from collections.abc import Callable

import numpy as np

from attune_field.index.column import Mask, Rows
from attune_field.index.space import TYPES, Space
from attune_field.labels import Label
from attune_protocol.attunement import Scope, TemporalLayer


def in_scope(space: Space, scope: Scope, wanted: Callable[[Label], bool], since: int, epoch: int) -> Rows:
    """The rows recorded after `since` that were live at `epoch`."""
    mask = space.where(lambda label: wanted(label) and (not scope.types or label.type in scope.types))
    mask &= space.retired_at.values > epoch
    if scope.temporal_layers:
        mask &= np.logical_or.reduce([_in_layer(space, layer, epoch) for layer in scope.temporal_layers])
    start = space.size_at(since)
    return start + np.flatnonzero(mask[start : space.size_at(epoch)])


def _in_layer(space: Space, layer: TemporalLayer, epoch: int) -> Mask:
    kind = space.type.values
    unanswered = (kind == TYPES.index("question")) & (space.answered_at.values > epoch)
    future: Mask = (kind == TYPES.index("intention")) | unanswered
    # The past is the units of finished tasks, and only a coordinated task can finish.
    return {"future": future, "present": ~future, "past": np.zeros_like(future)}[layer]
