"""The timeline of a REPLAY, drawn as a tree under one unit."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from rich.text import Text

from attune import ReplayEvent
from attune_field.cli.output import one_line

# A longer chain goes on in a tree of its own, so that it outgrows neither the screen nor the stack.
_DEEPEST = 10
_FATES = ("memory.superseded", "memory.retracted", "memory.archived", "memory.purged")


@dataclass
class _Branch:
    label: Text
    children: list["_Branch"] = field(default_factory=list)

    def lines(self, first: str = "", rest: str = "") -> Iterator[Text]:
        yield Text.assemble((first, "dim"), self.label)
        for child in self.children:
            fork, stem = ("└─ ", "   ") if child is self.children[-1] else ("├─ ", "│  ")
            yield from child.lines(rest + fork, rest + stem)


def tree_lines(timeline: list[ReplayEvent], unit_id: str) -> Iterator[Text]:
    trace = _Trace(timeline)
    yield from trace.open(unit_id).lines()
    while trace.postponed:
        yield Text()
        yield from trace.open(trace.postponed.popleft()).lines()


class _Trace:
    """Each unit and conflict is opened once, which is also what ends a cycle."""

    def __init__(self, timeline: list[ReplayEvent]) -> None:
        self.postponed: deque[str] = deque()
        self._opened: set[str] = set()
        self._within: set[str] = set()
        self._recorded: dict[str, ReplayEvent] = {}
        self._served_before: dict[str, list[str]] = {}
        self._servings: dict[str, ReplayEvent] = {}
        self._supporters: dict[str, list[str]] = defaultdict(list)
        self._fates: dict[str, list[ReplayEvent]] = defaultdict(list)
        self._disputes: dict[str, dict[str, list[ReplayEvent]]] = defaultdict(dict)
        served: dict[str, list[str]] = defaultdict(list)
        for event in timeline:
            unit_id = event.memory_unit_id or ""
            if event.event_type == "memory.recorded":
                self._recorded[unit_id] = event
                self._served_before[unit_id] = list(dict.fromkeys(served[event.agent_id]))
                for target_id in {each.target_id for each in event.relations if each.type == "supports"}:
                    self._supporters[target_id].append(unit_id)
            elif event.event_type == "context.served":
                served[event.agent_id].append(unit_id)
                self._servings[unit_id] = event
            elif event.event_type in _FATES:
                self._fates[unit_id].append(event)
            elif event.conflict_id:
                for side in event.units:
                    self._disputes[side].setdefault(event.conflict_id, []).append(event)

    def open(self, unit_id: str, tie: str = "", depth: int = 0) -> _Branch:
        self._opened.add(unit_id)
        branch = _Branch(self._label(unit_id, tie))
        if recorded := self._recorded.get(unit_id):
            branch.children += [self._reach(each.target_id, each.type, depth + 1) for each in recorded.relations]
            if served := self._served_before[unit_id]:
                heading = one_line(f"{recorded.agent_id} had been served", "cyan")
                branch.children.append(_Branch(heading, [_Branch(self._label(each)) for each in served]))
        supporters = [each for each in self._supporters[unit_id] if each not in self._opened]
        branch.children += [self._reach(each, "supported by", depth + 1) for each in supporters]
        for conflict_id, events in self._disputes[unit_id].items():
            if conflict_id not in self._within:
                branch.children.append(self._dispute(conflict_id, events, unit_id, depth + 1))
        branch.children += [_Branch(one_line(event.description, "yellow")) for event in self._fates[unit_id]]
        return branch

    def _reach(self, unit_id: str, tie: str, depth: int) -> _Branch:
        if unit_id in self._opened:
            where = "below" if unit_id in self.postponed else "above"
            return _Branch(_tied(tie, one_line(f"{unit_id}, see {where}", "dim")))
        if depth < _DEEPEST:
            return self.open(unit_id, tie, depth)
        self._opened.add(unit_id)
        self.postponed.append(unit_id)
        return self._reach(unit_id, tie, depth)

    def _dispute(self, conflict_id: str, events: list[ReplayEvent], unit_id: str, depth: int) -> _Branch:
        if conflict_id in self._opened:
            return _Branch(one_line(f"disputed in {conflict_id}, see above", "dim"))
        self._opened.add(conflict_id)
        ended = any(event.event_type == "conflict.resolved" for event in events)
        label = one_line(f"disputed in {conflict_id}, {'resolved' if ended else 'still open'}", "red")
        steps = [_Branch(one_line(event.description)) for event in events]
        self._within.add(conflict_id)
        rivals = [self._reach(side, "against", depth + 1) for side in events[0].units if side != unit_id]
        self._within.remove(conflict_id)
        return _Branch(label, steps + rivals)

    def _label(self, unit_id: str, tie: str = "") -> Text:
        event = self._recorded.get(unit_id) or self._servings.get(unit_id)
        said = one_line(event.description) if event else Text("not in the trace", "italic")
        fates = "".join(f", {each.event_type.removeprefix('memory.')}" for each in self._fates[unit_id])
        return _tied(tie, Text.assemble(said, "  ", one_line(unit_id + fates, "dim")))


def _tied(tie: str, label: Text) -> Text:
    return Text.assemble((f"{tie.replace('_', ' ')}: ", "cyan"), label) if tie else label
