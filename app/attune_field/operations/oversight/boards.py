"""Tasks by their state and patterns by their stage: the newest of each, and how many there are."""

import time
from collections import Counter
from typing import get_args

from attune_field.operations.access import Caller
from attune_field.operations.memory.kept import Kept, load
from attune_field.operations.oversight.sight import Extent, veiled
from attune_field.store import entries, tasks
from attune_protocol.memory import Stage
from attune_protocol.tasks import Task, TaskState
from attune_protocol.units import MemoryUnit
from attune_protocol.wire import Answer


class InSession(Extent):
    session_id: str | None = None
    """Empty for the tasks outside all sessions. Without it, those of the whole field."""


class PlacedTask(Task):
    session_id: str | None


class TaskBoard(Answer):
    tasks: list[PlacedTask]
    totals: dict[str, int]


class Pattern(Answer):
    unit: MemoryUnit
    name: str | None
    stage: Stage | None
    confidence: float
    uses: int


class PatternBoard(Answer):
    patterns: list[Pattern]
    totals: dict[Stage | None, int]


async def task_board(caller: Caller, request: InSession) -> TaskBoard:
    db, session_id, most = caller.db, request.session_id, request.most
    found = [each for state in get_args(TaskState) for each in await tasks.newest(db, session_id, state, most)]
    return TaskBoard(
        tasks=[PlacedTask(**dict(each.task), session_id=each.session_id) for each in found],
        totals=await tasks.count_by_state(db, session_id),
    )


async def pattern_board(caller: Caller, extent: Extent) -> PatternBoard:
    db, totals = caller.db, Counter[Stage | None]()
    for _label, stage, count in await entries.census(db, time.time()):
        totals[stage] += count
    found = [each for stage in get_args(Stage) for each in await _newest_live(caller, stage, extent.most)]
    return PatternBoard(patterns=[_pattern(each) for each in found], totals=totals)


async def _newest_live(caller: Caller, stage: Stage, most: int) -> list[Kept]:
    """A pattern that is retired keeps its stage, and must not take the place of a live one."""
    ids = await entries.in_stages(caller.db, [stage])
    live: list[Kept] = []
    for start in range(0, len(ids), most):
        live += [each for each in await load(caller.db, ids[start : start + most]) if each.is_live]
        if len(live) >= most:
            break
    return live[:most]


def _pattern(kept: Kept) -> Pattern:
    track, name = kept.entry.track, None if kept.stored.label.is_sensitive else kept.entry.details.name
    return Pattern(unit=veiled(kept.unit), name=name, stage=track.stage, confidence=track.confidence, uses=track.uses)
