"""One checker for each promise. Each yields what breaks its promise in a history, and shares no code with the Field."""

import hashlib
import json
from bisect import bisect_right
from collections import Counter, defaultdict
from itertools import pairwise

from tests.chaos.history import cursor_of, position_of
from tests.chaos.readers import RESUMABLE_ENDS
from tests.chaos.restore import CASES

_PASSING = {"UNAVAILABLE", "STORAGE_FULL"}


def no_write_lost(history):
    recorded = {(event["unit_id"], event["epoch"]) for event in _recordings(history)}
    for each in history.acknowledgements:
        if (each.unit_id, each.epoch) not in recorded:
            yield f"{each.unit_id}, acknowledged at epoch {each.epoch}, is not in the log"
        elif history.log.contents.get(each.unit_id) != each.content:
            yield f"{each.unit_id} does not hold {each.content!r}"


def no_write_doubled(history):
    yield from (f"{content!r} is in several units" for content in _repeated(history.log.contents.values()))
    yield from (f"{id} was recorded twice" for id in _repeated(event["unit_id"] for event in _recordings(history)))
    answers = defaultdict(set)
    for each in history.acknowledgements:
        answers[each.content].add((each.unit_id, each.epoch))
    yield from (f"{content!r} was answered with {sorted(got)}" for content, got in answers.items() if len(got) > 1)


def writes_are_read(history):
    if not history.reads:
        yield "no write was looked for"
    for read in history.reads:
        if read.unit_id not in read.given:
            yield f"the next ATTUNE on {read.node} lacked {read.unit_id}"


def streams_are_ordered(history):
    for hearing in history.hearings:
        for earlier, later in pairwise(hearing.frames):
            if later.position < earlier.position:
                yield f"{hearing.name} was sent {later.cursor} after {earlier.cursor}"


def streams_never_repeat(history):
    for hearing in history.hearings:
        for cursor in _repeated(frame.cursor for frame in hearing.notifications):
            yield f"{hearing.name} was told of {cursor} more than once"


def streams_have_no_gap(history):
    """And nothing but what the log holds and the filter passes."""
    for hearing in history.hearings:
        due = {(cursor_of(event), event["kind"], event["unit_id"]) for event in _due(history, hearing)}
        heard = {(frame.cursor, frame.kind, frame.unit_id) for frame in hearing.notifications}
        yield from (f"{hearing.name} was never told of {each}" for each in sorted(due - heard))
        yield from (f"{hearing.name} was told of {each}, which was not due" for each in heard - due)


def streams_resume(history):
    """A cursor that a stream gave out is taken by any node, and what comes next is the next that is due."""
    for hearing in history.hearings:
        due = [event["position"] for event in _due(history, hearing)]
        for visit in hearing.visits:
            where = f"{hearing.name}, resuming after {visit.cursor} on {visit.node},"
            if visit.end not in RESUMABLE_ENDS:
                yield f"{where} met {visit.end}"
            if first := next((frame for frame in visit.frames if frame.kind), None):
                place = bisect_right(due, position_of(visit.cursor) if visit.cursor else 0)
                if due[place : place + 1] != [first.position]:
                    yield f"{where} began with {first.cursor}"
    if not any(visit.cursor and visit.frames for hearing in history.hearings for visit in hearing.visits):
        yield "no stream was resumed"


def progress_is_reported(history):
    """The log ends with an event that no filter passes, so progress alone can bring a reader there."""
    head = cursor_of(history.log.events[-1])
    for hearing in history.hearings:
        if not any(frame.cursor == head and not frame.kind for frame in hearing.frames):
            yield f"{hearing.name} was never told of progress up to {head}"


def progress_skips_nothing(history):
    cursors = {cursor_of(event) for event in history.log.events}
    for hearing in history.hearings:
        owed, heard = [event["position"] for event in reversed(_due(history, hearing))], set()
        for frame in hearing.frames:
            if frame.kind:
                heard.add(frame.position)
                continue
            if frame.cursor not in cursors:
                yield f"{hearing.name} was told of progress to {frame.cursor}, which is not in the log"
            while owed and owed[-1] <= frame.position:
                if (position := owed.pop()) not in heard:
                    yield f"{hearing.name} was told of progress to {frame.cursor} before event {position}"


def alien_cursors_are_refused(history):
    yield from (f"no cursor was tried for: {case}" for case in set(CASES) - {each.case for each in history.offers})
    for offer in history.offers:
        if offer.outcome not in (["accepted"] if offer.in_log else ["INVALID_CURSOR", "ended"]):
            yield f"{offer.node}, given {offer.cursor} ({offer.case}): {offer.outcome}"


def log_verifies(history):
    """By `attune verify`, which also compares the tables with the log, and by hashing the chain anew."""
    yield from history.verdict["faults"]
    last = history.log.genesis
    for position, event in enumerate(history.log.events, start=1):
        entry = json.dumps({key: value for key, value in event.items() if key not in ("field", "hash")}, sort_keys=True)
        if (event["position"], event["hash"]) != (position, hashlib.sha256((last + entry).encode()).hexdigest()):
            yield f"the chain breaks at event {position}"
            return
        last = event["hash"]
    if history.verdict["head"] != last:
        yield "attune verify saw another log"


def failures_say_try_again(history):
    """Every request was valid, so the only right refusals are those that pass."""
    wrong = Counter((each.path, each.status, each.code) for each in history.refusals)
    for (path, status, code), count in wrong.items():
        if code not in _PASSING:
            yield f"{path} was answered {count} times with {status} {code}"


PROMISES = [
    no_write_lost,
    no_write_doubled,
    writes_are_read,
    streams_are_ordered,
    streams_never_repeat,
    streams_have_no_gap,
    streams_resume,
    progress_is_reported,
    progress_skips_nothing,
    alien_cursors_are_refused,
    log_verifies,
    failures_say_try_again,
]


def _recordings(history):
    return (event for event in history.log.events if event["kind"] == "memory.recorded")


def _due(history, hearing):
    return [event for event in history.log.events if hearing.filter.passes(event)]


def _repeated(values):
    return [value for value, count in Counter(values).items() if count > 1]
