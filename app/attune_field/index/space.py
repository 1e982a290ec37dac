"""The units of one session, as columns that a ranker can work on. A unit is a row; rows are in log order."""

from collections.abc import Callable
from typing import get_args

import numpy as np

from attune_field.index.column import Column, Mask
from attune_field.index.keywords import KeywordIndex
from attune_field.index.terms import terms
from attune_field.index.vectors import VectorIndex
from attune_field.labels import Label
from attune_field.models.embedder import Vectors
from attune_protocol.units import MemoryUnit, UnitType

NEVER = np.iinfo(np.int64).max
TYPES: tuple[UnitType, ...] = get_args(UnitType)


class Space:
    """A change of state is kept as the epoch at which it happened, so the past can be read too."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.rows: dict[str, int] = {}
        self.epoch = Column(np.int64)
        self.retired_at = Column(np.int64)
        self.answered_at = Column(np.int64)
        self.type = Column(np.int8)
        self.confidence = Column(np.float32)
        self.draft = Column(np.bool_)
        self.embedded = Column(np.bool_)
        self.task = Column(np.int32)
        self.tasks: dict[str | None, int] = {None: 0}
        self.keywords = KeywordIndex()
        self.vectors: VectorIndex | None = None
        self._labels: dict[Label, int] = {}
        self._label_list: list[Label] = []
        self._label = Column(np.int32)

    def __len__(self) -> int:
        return len(self.ids)

    def add(self, unit: MemoryUnit) -> None:
        label = Label.of(unit)
        if label not in self._labels:
            self._labels[label] = len(self._label_list)
            self._label_list.append(label)
        self.rows[unit.id] = len(self.ids)
        self.ids.append(unit.id)
        self._label.append(self._labels[label])
        self.epoch.append(unit.epoch)
        self.retired_at.append(NEVER)
        self.answered_at.append(NEVER)
        self.type.append(TYPES.index(unit.type))
        self.confidence.append(unit.confidence.score or 0 if unit.confidence else 0)
        self.draft.append(unit.mode == "draft")
        self.embedded.append(False)
        self.task.append(self.tasks.setdefault(unit.intent.task_id, len(self.tasks)))
        self.keywords.add(terms(f"{unit.content}\n{unit.intent.purpose}\n{unit.intent.question or ''}"))
        for relation in unit.relations:
            if relation.type == "answers" and (row := self.rows.get(relation.target_id)) is not None:
                self.answered_at.values[row] = min(self.answered_at.values[row], unit.epoch)

    def embed(self, row: int, vectors: Vectors) -> None:
        if not self.embedded.values[row]:
            self.vectors = self.vectors or VectorIndex(vectors.shape[1])
            self.vectors.add(row, vectors)
            self.embedded.values[row] = True

    def label(self, row: int) -> Label:
        return self._label_list[int(self._label.values[row])]

    def where(self, test: Callable[[Label], bool]) -> Mask:
        """The test runs once for each distinct label, not for each unit."""
        return np.array([test(label) for label in self._label_list], np.bool_)[self._label.values]

    def size_at(self, epoch: int) -> int:
        """How many units had been recorded by then."""
        return int(np.searchsorted(self.epoch.values, epoch, side="right"))
