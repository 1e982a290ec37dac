"""One space, as one agent may see it at one epoch. Nothing outside the view may move a score."""

from collections.abc import Callable
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from attune_field.index.column import Mask, Rows
from attune_field.index.space import Space
from attune_field.labels import Label


class View:
    """Good until the space next changes, so never keep one over an `await`."""

    def __init__(self, space: Space, sees: Callable[[Label], bool], epoch: int, *, archived: bool = False) -> None:
        self.space, self.sees, self.epoch = space, sees, epoch
        self.memo: dict[Any, Any] = {}
        """For work that is good as long as the view is."""
        self.size = space.size_at(epoch)
        self.readable = space.where(sees)
        self.readable[self.size :] = False
        self.live: Mask = self.readable & (space.retired_at.values > epoch)
        if not archived:
            self.live &= space.archived_at.values > epoch

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.readable))

    @property
    def filter(self) -> Mask | None:
        """What is readable, or None if everything is."""
        return None if self.count == len(self.space) else self.readable

    @cached_property
    def mean_length(self) -> float:
        lengths = self.space.keywords.lengths.values
        total = lengths.sum() if self.filter is None else lengths[self.filter].sum()
        return max(float(total) / max(self.count, 1), 1)

    @cached_property
    def task_sizes(self) -> Rows:
        if self.filter is None:
            return self.space.task_sizes.values
        return np.bincount(self.space.task.values[self.filter], minlength=len(self.space.tasks))

    @cached_property
    def author_counts(self) -> Rows:
        if self.filter is None:
            return self.space.author_counts.values
        return np.bincount(self.space.author.values[self.filter], minlength=len(self.space.author_counts))

    @property
    def authors(self) -> list[str]:
        return list(compress(self.space.authors, self.author_counts.tolist()))

    def mask_of(self, rows: Rows) -> Mask:
        mask = np.zeros(len(self.space), np.bool_)
        mask[rows] = True
        return mask
