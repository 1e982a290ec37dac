"""Subscribers that follow their streams from node to node, each time resuming at the last cursor they were sent."""

import itertools
import time
from contextlib import contextmanager

import httpx
from websockets.exceptions import WebSocketException

from tests.chaos.history import Frame, Hearing, Visit, position_of
from tests.support.streams import StreamRefused, open_stream

RESUMABLE_ENDS = {"left", "closed", "broken", "UNAVAILABLE"}
_LONGEST_VISIT = 300
"""In frames. Readers also move of their own accord, so that there are far more resumptions than faults."""


def subscribe(doors, name, filter):
    """The subscription has the agent's name."""
    agent = doors.client.agent(name, filter.session)
    doors.send(agent.envelope("REGISTER", {"id": name, "role": "analyst"}))
    subscription = {"id": name, "events": filter.kinds, "debounce_ms": filter.debounce_ms}
    doors.send(agent.envelope("SUBSCRIBE", {"action": "subscribe", "subscription": subscription}))


@contextmanager
def noting_the_end(visit):
    try:
        yield
    except StreamRefused as refusal:
        visit.end = refusal.code
    except (OSError, EOFError, WebSocketException, httpx.TransportError):
        visit.end = "broken"
    else:
        visit.end = visit.end or "closed"


@contextmanager
def frames_at(port, transport, client, name, cursor, in_header=False):
    base = f"127.0.0.1:{port}/v1/subscriptions/{name}"
    urls = {"websocket_url": f"ws://{base}/ws", "sse_url": f"http://{base}/sse"}
    resume = {"headers": {"Last-Event-ID": cursor}} if cursor and in_header else {"cursor": cursor}
    with open_stream(transport, client, urls, **resume) as stream:
        yield (Frame(each["cursor"], each.get("event"), each.get("memory_unit_id")) for each in stream.frames)


class Reader:
    def __init__(self, cluster, doors, proxy, random, name, transport, filter):
        self._cluster, self._client, self._random = cluster, doors.client, random
        self.proxy, self.transport = proxy, transport
        self.hearing = Hearing(name, filter)
        self.cursor = None
        self.stays = False
        """While set, it does not hang up of its own accord."""
        subscribe(doors, name, filter)

    @property
    def position(self):
        return position_of(self.cursor) if self.cursor else 0

    @property
    def visit(self):
        return self.hearing.visits[-1]

    def run(self, enough):
        while not enough.is_set():
            node = self._random.choice(self._cluster.nodes)
            self.proxy.target = node.process.port
            self.hearing.visits.append(Visit(node.name, self.cursor))
            with noting_the_end(self.visit):
                self._listen(enough)
            if self.visit.end != "left":
                time.sleep(0.1)

    def _listen(self, enough):
        length, in_header = self._random.randint(1, _LONGEST_VISIT), self._random.random() < 0.5
        name, counter = self.hearing.name, itertools.count(1)
        with frames_at(self.proxy.port, self.transport, self._client, name, self.cursor, in_header) as frames:
            for frame in frames:
                self.visit.frames.append(frame)
                self.cursor = frame.cursor
                if enough.is_set() or (next(counter) >= length and not self.stays):
                    self.visit.end = "left"
                    return
