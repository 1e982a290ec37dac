"""What the clients saw, and what the database holds. The checkers read nothing else."""

from dataclasses import dataclass, field


def position_of(cursor):
    return int(cursor.partition("-")[0])


def cursor_of(event):
    return f"{event['position']}-{event['hash'][:12]}"


@dataclass
class Acknowledgement:
    content: str
    """Each message has its own."""
    unit_id: str
    epoch: int


@dataclass
class Read:
    """The first ATTUNE that another node answered after a write was acknowledged."""

    node: str
    unit_id: str
    given: list[str]


@dataclass
class Refusal:
    """An answer that was no success."""

    node: str
    path: str
    status: int
    code: str


@dataclass(frozen=True)
class Filter:
    kinds: tuple[str, ...]
    session: str | None = None
    debounce_ms: int = 0

    def passes(self, event):
        return event["kind"] in self.kinds and event["session_id"] == self.session


@dataclass
class Frame:
    cursor: str
    kind: str | None = None
    """None for progress."""
    unit_id: str | None = None

    @property
    def position(self):
        return position_of(self.cursor)


@dataclass
class Visit:
    """One connection to a stream."""

    node: str
    cursor: str | None
    frames: list[Frame] = field(default_factory=list)
    end: str | None = None
    """One of left, closed and broken, or the code of a refusal."""


@dataclass
class Hearing:
    """All that one subscriber was sent. It subscribed before the first write."""

    name: str
    filter: Filter
    visits: list[Visit] = field(default_factory=list)

    @property
    def frames(self):
        return [frame for visit in self.visits for frame in visit.frames]

    @property
    def notifications(self):
        return [frame for frame in self.frames if frame.kind]


@dataclass
class Offer:
    """A cursor that was put to a node, and whether the log behind that node held its event."""

    case: str
    node: str
    cursor: str
    in_log: bool
    outcome: str
    """Either accepted, or the code of a refusal. A stream that was already open may also have ended."""


@dataclass
class Log:
    genesis: str
    events: list[dict]
    contents: dict[str, str]
    """By unit id."""


@dataclass
class History:
    faults: list[str] = field(default_factory=list)
    acknowledgements: list[Acknowledgement] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    unanswered: list[str] = field(default_factory=list)
    """For each request that got no answer, how it failed."""
    hearings: list[Hearing] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)
    log: Log | None = None
    verdict: dict | None = None
    """What `attune verify` said of the log."""
    disk: str = ""

    @property
    def writes(self):
        return len({each.content for each in self.acknowledgements})
