"""What is measured, and what each figure must reach."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from benchmarks.speed.corpus import Question
from benchmarks.speed.stage import Stage, say
from benchmarks.speed.timing import WARM_UP, Times, interleaved

_BATCH = 500
_BATCHES = 6
_GROWTH = 10


@dataclass(frozen=True)
class Size:
    units: int
    calls: int

    @property
    def inputs(self) -> int:
        return WARM_UP + self.calls


@dataclass(frozen=True)
class Result:
    what: str
    ours: str
    other: str
    figure: float
    bound: Literal["at least", "at most", "under"]
    target: float
    unit: str = "x"

    @property
    def holds(self) -> bool:
        if self.bound == "under":
            return self.figure < self.target
        return self.figure >= self.target if self.bound == "at least" else self.figure <= self.target


def attune(stage: Stage, size: Size, *, peer: str, title: str, target: float) -> list[Result]:
    stage.corpus.require(size.units + size.inputs)
    questions = stage.corpus.questions(size.inputs, size.units)
    loaded = stage.load_field(size.units), stage.load_peer(peer, size.units)
    with stage.field(loaded[0]) as field, stage.peer(peer, loaded[1]) as other:
        ours, theirs = interleaved([field.search, other.search], questions)
    return [_speed(f"ATTUNE, speed against {title}'s search", ours, theirs, target)]


def record(stage: Stage, size: Size) -> list[Result]:
    stage.corpus.require(size.units + size.inputs)
    units = stage.corpus.units(size.units, size.units + size.inputs)
    loaded = stage.load_field(size.units), stage.load_peer("mem0ai", size.units)
    with stage.field(loaded[0]) as field, stage.peer("mem0ai", loaded[1]) as mem0:
        ours, theirs = interleaved([field.add, mem0.add], units)
    return [_speed("RECORD, speed against mem0's add", ours, theirs, 1)]


def batch(stage: Stage, size: Size) -> list[Result]:
    """The bare embedder gets the contents alone, while the Field also embeds purposes."""
    each = min(_BATCH, size.units)
    stop = size.units + (1 + _BATCHES) * each
    stage.corpus.require(stop)
    with stage.field(stage.load_field(size.units)) as field:
        ours, bare = interleaved(
            [field.add_batch, lambda units: stage.embedder.embed([unit.content for unit in units])],
            list(stage.corpus.batches(size.units, stop, each)),
            warm_up=1,
            before=lambda place, units: field.settle(),
        )
    rates = f"{each / ours.median:.0f} a second", f"{each / bare.median:.0f} a second"
    return [Result("Batch RECORD, rate against bare embedding", *rates, bare.median / ours.median, "at least", 0.6)]


def scale(stage: Stage, size: Size) -> list[Result]:
    """Two servers side by side. Every ATTUNE comes straight after a RECORD, which it has to take in first."""
    many = _GROWTH * size.units
    stage.corpus.require(many + 2 * size.inputs)
    questions = stage.corpus.questions(size.inputs, size.units)
    writes = dict(zip((each.hint for each in questions), stage.corpus.units(many, many + size.inputs), strict=True))
    loaded = stage.load_field(size.units), stage.load_field(many, base=size.units)
    with stage.field(loaded[0]) as small, stage.field(loaded[1]) as large:
        start = time.perf_counter()
        large.search(questions[0])
        say(f"The first ATTUNE at {many:,} units took {time.perf_counter() - start:.1f} s")

        def write(place: int, question: Question) -> None:
            (small, large)[place].add(writes[question.hint])

        at_small, at_large = interleaved([small.search, large.search], questions, before=write)
        memory, small_memory = large.peak_memory() / 1e9, small.peak_memory() / 1e9
    growth, sizes = at_large.median / at_small.median, f"{many:,} units against {size.units:,}"
    return [
        Result(f"ATTUNE among writes, time at {sizes}", str(at_large), str(at_small), growth, "at most", 2),
        Result(f"Peak memory at {sizes}", f"{memory:.2f} GB", f"{small_memory:.2f} GB", memory, "under", 1.5, " GB"),
    ]


def _speed(what: str, ours: Times, theirs: Times, target: float) -> Result:
    return Result(what, str(ours), str(theirs), theirs.median / ours.median, "at least", target)


COMPARISONS: dict[str, Callable[[Stage, Size], list[Result]]] = {
    "attune": partial(attune, peer="langgraph", title="LangGraph", target=1),
    "attune-mem0": partial(attune, peer="mem0ai", title="mem0", target=5),
    "record": record,
    "batch": batch,
    "scale": scale,
}
