"""One run: start the clients, break one thing after another, let it all settle, and gather the evidence."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from random import Random

from tests.chaos.cluster import running_cluster
from tests.chaos.evidence import read_log, verdict_on
from tests.chaos.faults import Scene, schedule
from tests.chaos.history import Filter, History
from tests.chaos.proxy import Proxy
from tests.chaos.readers import Reader
from tests.chaos.restore import back_up, foreign_cursor, restore_and_offer
from tests.chaos.writers import Doors, Writer
from tests.support.process import wait_until

WRITERS = {"writer-a": None, "writer-b": None, "writer-c": None, "writer-d": "side"}
"""With their sessions."""
READERS = {
    "all-websocket": ("websocket", Filter(("memory.recorded", "memory.superseded"))),
    "all-sse": ("sse", Filter(("memory.recorded",))),
    # Held notifications are what progress could overtake. Each is about another unit, so none may be dropped.
    "side-debounced": ("websocket", Filter(("memory.recorded",), "side", debounce_ms=700)),
    "superseded": ("sse", Filter(("memory.superseded",))),
    "quiet-websocket": ("websocket", Filter(("task.completed",))),
    "quiet-sse": ("sse", Filter(("conflict.resolved",), "side")),
}
_WRITES_BEFORE_BACKUP = 50
_WRITES_TO_FILL_BUFFERS = 2500
"""Those between a node and a stalled reader, even if a WebSocket compresses what it sends."""


@dataclass(frozen=True)
class Plan:
    """The seed fixes the order of the faults and whom they strike. Where they fall among the writes is up to timing."""

    seed: int
    faults: int = 52
    writes: int = 20_000
    nodes: int = 3
    disk: str | None = None

    def random(self, purpose):
        return Random(f"{self.seed} {purpose}")


def run(plan, folder, say=print):
    history = History()
    with running_cluster(folder, plan.nodes, plan.disk, say) as cluster, ExitStack() as stack:
        history.disk = cluster.disk.name

        def doors(name):
            return stack.enter_context(Doors(cluster, history, plan.random(f"doors of {name}")))

        readers = [
            Reader(cluster, doors(name), stack.enter_context(Proxy(narrow=True)), plan.random(name), name, *how)
            for name, how in READERS.items()
        ]
        writers = [Writer(doors(name), history, plan.random(name), name, session) for name, session in WRITERS.items()]
        # It writes only after the restore, into another log, so its acknowledgements are kept apart.
        successor = Writer(
            doors("successor"), History(refusals=history.refusals), plan.random("successor"), "successor"
        )
        history.hearings = [reader.hearing for reader in readers]
        foreign = foreign_cursor(cluster)
        scene = Scene(cluster, history, readers, plan.random("faults"), min(plan.writes, _WRITES_TO_FILL_BUFFERS))

        with _at_work(readers):
            with _at_work(writers):
                scene.await_writes(_WRITES_BEFORE_BACKUP)
                backup = back_up(cluster)
                _inflict(plan, scene, say)
            # Joining is an event that no reader asked for, so the log ends with something that only progress tells.
            Writer(doors("latecomer"), history, plan.random("latecomer"), "latecomer")
            history.log = read_log(cluster.database_url)
            _let_catch_up(readers, history.log.events[-1]["position"])
        history.verdict = verdict_on(cluster.nodes[0].process, cluster.database_url)

        history.offers = restore_and_offer(cluster, backup, history.log, successor, "all-sse", foreign)
    return history


def _inflict(plan, scene, say):
    began, history = time.monotonic(), scene.history
    for number, fault in enumerate(schedule(plan.random("schedule"), plan.faults), start=1):
        note = fault(scene)
        history.faults.append(fault.__name__)
        # Each fault is followed by its share of the writes, and by at least one, which shows that the Field is back.
        scene.await_writes(1)
        while (lacking := plan.writes * number // plan.faults - history.writes) > 0:
            scene.await_writes(lacking)  # Some of which may be of messages that were sent again.
        if dead := [node.name for node in scene.cluster.nodes if not node.process.running]:
            raise RuntimeError(f"{', '.join(dead)} died of {fault.__name__}")
        what = f"{fault.__name__}: {note}" if note else fault.__name__
        say(f"{time.monotonic() - began:5.0f} s {history.writes:6} writes  fault {number:2}  {what}")


def _let_catch_up(readers, head):
    """For as long as they advance. If one stops short, the checkers say what it lacks."""
    with suppress(TimeoutError):
        for reader in readers:
            while (position := reader.position) < head:
                wait_until(lambda reader=reader, position=position: reader.position > position, "a reader to advance")


@contextmanager
def _at_work(clients):
    enough = threading.Event()
    pool = ThreadPoolExecutor(len(clients))
    running = [pool.submit(client.run, enough) for client in clients]
    try:
        yield
    except BaseException:
        # A client that fell over is the likely cause. The others are not waited for: the Field may be gone.
        for each in running:
            if each.done():
                each.result()
        raise
    finally:
        enough.set()
        pool.shutdown(wait=False)
    for each in running:
        each.result()
