"""The memory routes by hand, and a look at everything that a Field has put on disk."""

import asyncio
import secrets

import asyncpg

from tests.support.client import ids, ok


class Memory:
    """`send` gives the response. Any other attribute is a verb that has to succeed."""

    def __init__(self, client, agent_id=None, authority=None):
        self.client, self.id, self.authority = client, agent_id, authority

    def send(self, verb, **body):
        return self.client.post(f"/v1/memory/{verb}", {"agent_id": self.id, "authority": self.authority, **body})

    def __getattr__(self, verb):
        return lambda **body: ok(self.send(verb, **body))

    def stage(self, value, **body):
        return self.remember(value=value, **{"pattern_type": "practice"} | body)["id"]

    def persist(self, value, **body):
        return self.stage(value, promoted=True, **body)

    def entry(self, id=None, **body):
        return self.recall(id=id, **body)["entry"]

    def found(self, query=None, **body):
        return ids(self.search(query=query, **body)["entries"])


def a_token():
    return "ghp_" + secrets.token_hex(18)


def all_that_is_kept(process):
    """Its files, its log, and every row of its Postgres database, in lower case."""
    kept = [path.read_bytes() for path in process.data_dir.iterdir()] + [process.log.encode()]
    if url := process.env["ATTUNE_DATABASE_URL"]:
        kept += [value if isinstance(value, bytes) else str(value).encode() for value in asyncio.run(_values(url))]
    return b"\n".join(kept).lower().decode("latin-1")


async def _values(url):
    connection = await asyncpg.connect(url)
    tables = await connection.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    values = [value for (table,) in tables for row in await connection.fetch(f"TABLE {table}") for value in row]
    await connection.close()
    return values
