"""The database, its master key, and Redis."""

import os
from collections.abc import Iterator

from redis.exceptions import AuthenticationError, RedisError

from attune_field.cipher import MASTER_FILE, master_keys
from attune_field.cli.doctor.check import Check
from attune_field.push.channels import redis_client
from attune_field.settings import Settings, StartupError
from attune_field.store.candidates import is_new_enough
from attune_field.store.database import SQLITE_FILE
from attune_field.store.inspection import Findings, inspect
from attune_field.store.vault import unwrap

_REDIS_SECONDS = 5
_OF_POSTGRES = "Check that Postgres runs, and ATTUNE_DATABASE_URL. Percent-encode any @ : / ? # in its password."
_OF_SQLITE = f"Check the owner of {SQLITE_FILE}. If it is damaged, restore a backup or import an export."


async def check(settings: Settings) -> list[Check]:
    found = None
    if not (settings.database_url or os.access(settings.data_dir / SQLITE_FILE, os.F_OK)):
        checks = [Check("database", "info", "There is none yet. The first start makes one, in SQLite")]
    else:
        try:
            checks = list(_database(found := await inspect(settings)))
        except StartupError as error:
            fix = _OF_POSTGRES if settings.database_url else _OF_SQLITE
            checks = [Check("database", "fault", f"It cannot be read: {error}", fix)]
    return [*checks, _master_key(settings, found), await _redis(settings)]


def _database(found: Findings) -> Iterator[Check]:
    if found.is_writable:
        yield Check("database", "ok", f"{found.engine} answers")
    else:
        fix = "Name the primary server, and let the user create tables: GRANT CREATE ON SCHEMA public TO the user."
        yield Check("database", "fault", f"{found.engine} answers, but cannot be written to", fix)
    version = found.schema.version
    yield {
        "absent": Check("schema", "info", "The database is empty. The first start makes the tables"),
        "older": Check(
            "schema", "warning", f"Version {version} is out of date", "Back up; the next start migrates it."
        ),
        "current": Check("schema", "ok", f"Version {version} is that of this release. Fields: {found.fields}"),
        "newer": Check("schema", "fault", f"Version {version} is of a newer release", "Upgrade Attune Field."),
    }[found.schema.age]
    if found.engine != "SQLite":
        yield pgvector(found.pgvector)
    if found.deferred:
        fix = "A running node works it off. If the count does not fall, see that node's log."
        yield Check(
            "deferred work", "info", f"{found.deferred} units wait to be embedded or checked, in all fields", fix
        )


def pgvector(version: str | None) -> Check:
    if version and is_new_enough(version):
        return Check("pgvector", "ok", f"Version {version} is there for a field that outgrows memory")
    message = f"Version {version} is too old" if version else "It is not installed"
    return Check("pgvector", "info", message, "Only a field over ATTUNE_MEMORY_LIMIT_MB needs it, in 0.8 or later.")


def _master_key(settings: Settings, found: Findings | None) -> Check:
    name, source = "master key", "ATTUNE_MASTER_KEY" if settings.master_key else settings.data_dir / MASTER_FILE
    fix = "Set ATTUNE_MASTER_KEY to the key that the database was encrypted under, on every node."
    try:
        masters = master_keys(settings)
    except (StartupError, OSError) as error:
        return Check(name, "fault", str(error), "Copy it again from where you keep it.")
    if found is None or found.schema.age != "current":
        return Check(name, "info", "There is no database to try it on")
    if found.data_key is None:
        shared = (
            "Give every node the same ATTUNE_MASTER_KEY." if settings.database_url and not settings.master_key else None
        )
        return Check(name, "info", "Nothing is encrypted yet, so any key will do", shared)
    if not masters:
        return Check(name, "fault", f"The database needs one, and there is no {source}", fix)
    if unwrap(found.data_key, masters):
        return Check(name, "ok", f"The one in {source} fits")
    return Check(name, "fault", f"The one in {source} does not fit this database", fix)


async def _redis(settings: Settings) -> Check:
    if not settings.redis_url:
        return Check("redis", "info", "None is set, and none is needed")
    try:
        async with redis_client(settings.redis_url, _REDIS_SECONDS) as client:
            await client.ping()
    except (StartupError, TypeError, OverflowError):
        return Check("redis", "fault", "Its URL is malformed", "Write it as redis://HOST:PORT, rediss://… or unix://….")
    except AuthenticationError:
        return Check("redis", "fault", "It refuses the user or the password", "Correct them in ATTUNE_REDIS_URL.")
    except (RedisError, OSError) as error:  # Its own words may quote the URL.
        fix = "Check that Redis runs, and ATTUNE_REDIS_URL. Until then nodes poll, and notifications come later."
        return Check("redis", "fault", f"It cannot be reached ({type(error).__name__})", fix)
    return Check("redis", "ok", "It answers")
