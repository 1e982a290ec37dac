"""What goes wrong. Each fault mends what it broke before it returns, and may say what it met."""

import signal
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from random import Random

from tests.chaos.cluster import SEND_TIMEOUT_SECONDS, Cluster
from tests.chaos.history import History
from tests.chaos.readers import Reader
from tests.support.process import PATIENCE, wait_until

_ANSWERS_TO_LOSE = 3
_WAIT_SECONDS = 5 * PATIENCE


@dataclass(frozen=True)
class Scene:
    cluster: Cluster
    history: History
    readers: list[Reader]
    random: Random
    stall_writes: int
    """For how many writes a reader stalls."""

    def any_node(self):
        return self.random.choice(self.cluster.nodes)

    def linger(self):
        time.sleep(self.random.uniform(0.1, 1.5))

    def await_more(self, count, measure, what):
        """However slowly they come. Only standing still is a hang."""
        goal = measure() + count
        while (now := measure()) < goal:
            wait_until(lambda now=now: measure() > now, what, _WAIT_SECONDS)

    def await_writes(self, count):
        self.await_more(count, lambda: len(self.history.acknowledgements), "writes to be acknowledged")


def kill_node(scene):
    node = scene.any_node()
    node.process.kill()
    node.process.start()
    return node.name


def stop_node(scene):
    node = scene.any_node()
    node.process.restart()
    return node.name


def freeze_node(scene):
    node = scene.any_node()
    node.process.process.send_signal(signal.SIGSTOP)
    try:
        scene.linger()
    finally:
        node.process.process.send_signal(signal.SIGCONT)
    return node.name


def restart_postgres(scene):
    scene.cluster.postgres.stop()
    scene.linger()
    scene.cluster.postgres.start()


def crash_postgres(scene):
    scene.cluster.postgres.crash()
    scene.linger()
    scene.cluster.postgres.start()


def kill_redis(scene):
    scene.cluster.redis.kill()
    scene.linger()
    scene.cluster.redis.start()


def kill_everything(scene):
    cluster = scene.cluster
    for node in cluster.nodes:
        node.process.kill()
    cluster.postgres.crash()
    cluster.redis.kill()
    cluster.postgres.start()
    cluster.redis.start()
    cluster.start_nodes()


def cut_clients(scene):
    for proxy in [node.front for node in scene.cluster.nodes] + [reader.proxy for reader in scene.readers]:
        proxy.cut()


def cut_database(scene):
    """Again and again, so that some cuts fall on a connection that is being made."""
    node = scene.any_node()
    for _ in range(20):
        node.back.cut()
        time.sleep(scene.random.uniform(0, 0.1))
    return node.name


def lose_acknowledgements(scene):
    _lose_answers(scene, [node.front for node in scene.cluster.nodes], b"POST /v1/record")


def lose_commits(scene):
    """Postgres commits, and the node never hears that it did."""
    _lose_answers(scene, [node.back for node in scene.cluster.nodes], b"COMMIT;")


def stall_reader(scene):
    reader = scene.random.choice([each for each in scene.readers if each.hearing.name.startswith("all-")])
    reader.stays = True
    scene.await_more(1, lambda: reader.position, "the reader to be connected")
    visit = reader.visit
    with reader.proxy.holding():
        scene.await_writes(scene.stall_writes)
        time.sleep(2 * SEND_TIMEOUT_SECONDS)
    latest = scene.history.acknowledgements[-1].epoch  # No more than the position of its event.
    wait_until(lambda: visit.end or reader.position >= latest, "the reader to go on", _WAIT_SECONDS)
    reader.stays = False
    return f"{reader.hearing.name}, which the node {'dropped' if visit.end else 'kept'}"


def fill_disk(scene):
    cluster, refusals = scene.cluster, scene.history.refusals
    before, panics = len(refusals), cluster.postgres.log.count("PANIC")

    def is_felt():
        """A table that cannot grow fails the write. A WAL that cannot grow brings Postgres down."""
        return (
            any(each.code == "STORAGE_FULL" for each in refusals[before:])
            or cluster.postgres.log.count("PANIC") > panics
        )

    with cluster.disk.full(cluster.postgres):
        wait_until(is_felt, "the full disk to be felt", _WAIT_SECONDS)
        scene.linger()
    cluster.revive_postgres()
    return ", ".join(f"{count} {code}" for code, count in Counter(each.code for each in refusals[before:]).items())


def _lose_answers(scene, proxies, request):
    with ExitStack() as stack:
        for proxy in proxies:
            stack.enter_context(proxy.losing_answers_to(request))
        scene.await_more(_ANSWERS_TO_LOSE, lambda: sum(proxy.answers_lost for proxy in proxies), "answers to lose")


FAULTS = [
    kill_node,
    stop_node,
    freeze_node,
    restart_postgres,
    crash_postgres,
    kill_redis,
    kill_everything,
    cut_clients,
    cut_database,
    lose_acknowledgements,
    lose_commits,
    stall_reader,
    fill_disk,
]


def schedule(random, count):
    """Rounds of every kind, each in another order."""
    faults = []
    while len(faults) < count:
        faults += random.sample(FAULTS, len(FAULTS))
    return faults[:count]
