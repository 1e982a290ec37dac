"""Put a backup in the place of the database, under running nodes, and offer them cursors that it cannot honour."""

from contextlib import ExitStack

from tests.chaos.cluster import DATABASE, NODE_SETTINGS
from tests.chaos.evidence import read_log
from tests.chaos.history import Offer, Visit, cursor_of, position_of
from tests.chaos.readers import RESUMABLE_ENDS, frames_at, noting_the_end
from tests.support.client import finding
from tests.support.field import FieldProcess
from tests.support.process import wait_until
from tests.support.streams import TRANSPORTS, open_stream

CASES = ["in the backup", "beyond the restored log", "at a position used again", "another database", "open meanwhile"]


def back_up(cluster):
    path = cluster.folder / "backup.dump"
    cluster.postgres.run("pg_dump", "--format=custom", "--compress=0", "--file", path, cluster.database_url)
    return path


def foreign_cursor(cluster):
    """From a field of the same name in another database."""
    with FieldProcess(cluster.folder / "other", cluster.postgres.create_database(), env=NODE_SETTINGS) as other:
        subscription = other.operator.register("reader").subscribe("memory.recorded")
        other.operator.register("writer").record_all([finding()] * 40)  # Past where the run's subscriptions begin.
        with open_stream("sse", other.operator, subscription) as stream:
            return stream.take(40)[-1]["cursor"]


def restore_and_offer(cluster, backup, log, writer, name, foreign):
    """`log` is the one that is about to be lost, and `name` a subscription that passes what `writer` writes."""
    cluster.postgres.execute("CREATE DATABASE restored")
    cluster.postgres.run("pg_restore", "--dbname", cluster.postgres.url("restored"), backup)
    kept = len(read_log(cluster.postgres.url("restored")).events)
    cursors = [cursor_of(event) for event in log.events]
    doors = [(node, transport) for node in cluster.nodes for transport in TRANSPORTS]
    outcomes = []

    def offer(case, cursor):
        outcomes.extend((case, node, cursor, _outcome(node, transport, name, cursor)) for node, transport in doors)

    with ExitStack() as stack:
        streams = [
            (node, stack.enter_context(_frames(node, transport, name, cursors[-1]))) for node, transport in doors
        ]
        cluster.postgres.execute(f"DROP DATABASE {DATABASE} WITH (FORCE)")
        cluster.postgres.execute(f"ALTER DATABASE restored RENAME TO {DATABASE}")
        offer("in the backup", cursors[kept - 1])
        offer("beyond the restored log", cursors[kept])
        writer.write(5)
        offer("at a position used again", cursors[kept])
        offer("another database", foreign)
        outcomes += [("open meanwhile", node, cursors[-1], _end_of(node, frames)) for node, frames in streams]

    held = {cursor_of(event) for event in read_log(cluster.database_url).events}
    assert position_of(foreign) <= len(held), "the foreign cursor would be refused for its position alone"
    return [Offer(case, node.name, cursor, cursor in held, outcome) for case, node, cursor, outcome in outcomes]


def _frames(node, transport, name, cursor):
    return frames_at(node.process.port, transport, node.process.operator, name, cursor)


def _outcome(node, transport, name, cursor):
    def attempt():
        visit = Visit(node.name, cursor)
        with noting_the_end(visit), _frames(node, transport, name, cursor) as frames:
            if next(frames, None):
                return "accepted"
        return visit.end not in RESUMABLE_ENDS and visit.end

    return wait_until(attempt, "a cursor to be accepted or refused")


def _end_of(node, frames):
    """A stream that is merely closed has done no harm: the other cases show what its reader is told on resuming."""
    visit = Visit(node.name, None)
    with noting_the_end(visit):
        try:
            wait_until(lambda: next(frames, None) is None, "the stream to end")
        except TimeoutError:
            return "accepted"
    return "ended" if visit.end in RESUMABLE_ENDS else visit.end
