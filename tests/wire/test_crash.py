"""SIGKILL under retried writes loses nothing and repeats nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
from websockets.exceptions import ConnectionClosed, InvalidHandshake

from tests.support.client import finding, given, ids, listed, ok
from tests.support.field import FieldProcess
from tests.support.process import PATIENCE, wait_until
from tests.support.streams import TRANSPORTS, StreamRefused, open_stream

WRITERS = 4
KILLS = 2
WRITES_IN_A_LIFE = 20
LAST_WORDS = "Nothing more will be written."


@contextmanager
def while_down():
    """Pass over what a client meets while the Field is dead or starting, and nothing else."""
    try:
        yield
    except (ConnectionError, ConnectionClosed, httpx.TransportError, InvalidHandshake):
        pass
    except StreamRefused as refusal:
        if refusal.code != "UNAVAILABLE":
            raise


class Load:
    """Writers that send each message until it is acknowledged, and readers that resume from their cursors."""

    def __init__(self, node):
        self.node = node
        self.acknowledged = []
        self.progress = threading.Semaphore(0)
        self.enough = threading.Event()

    def write(self, agent):
        for n in range(1000):
            envelope = agent.envelope("RECORD", finding(f"{agent.id} sealed crate {n}."))
            answer = wait_until(lambda envelope=envelope: self._attempt(envelope), "an acknowledgement")
            self.acknowledged.append((envelope, answer))
            self.progress.release()
            if self.enough.is_set():
                return

    def listen(self, transport, subscription):
        heard = []

        def resume():
            cursor = heard[-1]["cursor"] if heard else None
            with while_down(), open_stream(transport, self.node.operator, subscription, cursor=cursor) as stream:
                while not heard or LAST_WORDS not in heard[-1]["summary"]:
                    heard.extend(stream.take(1))
                return True

        wait_until(resume, "the last notification", patience=PATIENCE * KILLS)
        return [notification["memory_unit_id"] for notification in heard]

    def let_run(self):
        for _ in range(WRITES_IN_A_LIFE):
            assert self.progress.acquire(timeout=PATIENCE), "the writers have stalled"

    def _attempt(self, envelope):
        with while_down():
            response = self.node.operator.send(envelope)
            return response.status_code != 503 and ok(response)


def test_a_killed_field_keeps_each_write_once(tmp_path, database_url):
    with FieldProcess(tmp_path, database_url) as node, ThreadPoolExecutor(WRITERS + len(TRANSPORTS)) as pool:
        field, load = node.operator, Load(node)
        reader = field.register("reader")
        subscription = reader.subscribe("memory.recorded")
        listening = [pool.submit(load.listen, transport, subscription) for transport in TRANSPORTS]
        writing = [pool.submit(load.write, field.register(f"writer-{n}")) for n in range(WRITERS)]
        for _ in range(KILLS):
            load.let_run()
            node.kill()
            node.start()
        load.let_run()
        load.enough.set()
        for writer in writing:
            writer.result()
        last = field.agent("writer-0").record(LAST_WORDS)

        stored = listed(field, "units")
        promised = [(a["epoch"], a["memory_unit_id"], e["payload"]["content"]) for e, a in load.acknowledged]
        assert [(each["epoch"], each["id"], each["content"]) for each in stored[:-1]] == sorted(promised)
        for listener in listening:
            assert listener.result() == ids(stored)
        assert reader.attune()["context_budget"]["units_available"] == len(stored)
        assert given(reader.attune(LAST_WORDS))[0] == last
        # A kill seldom falls between a commit and its answer, so act as if every answer had been lost.
        for envelope, answer in load.acknowledged:
            assert ok(field.send(envelope)) == answer
