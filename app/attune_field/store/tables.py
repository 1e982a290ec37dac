"""The schema. Every primary key starts with the field, so that Postgres can be sharded by field.

Times are seconds since 1970. A `position` is a place in the field's log.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True)


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _where_set(name: str, column: str) -> Index:
    is_set = text(f"{column} IS NOT NULL")
    return Index(name, "field", column, postgresql_where=is_set, sqlite_where=is_set)


fields = Table(
    "fields",
    metadata,
    _key("field"),
    _required("position", BigInteger),
    _required("epoch", BigInteger),
    _required("hash"),
    _required("genesis"),
)

# The one table that belongs to no field. It has one row.
vault = Table("vault", metadata, Column("id", Integer, primary_key=True, autoincrement=False), _required("data_key"))

IS_ACCESS = text("kind = 'context.accessed'")

# The log holds ids and facts, never free text, so that text can be erased while the log stays whole.
events = Table(
    "events",
    metadata,
    _key("field"),
    _key("position", BigInteger),
    _required("epoch", BigInteger),
    _required("kind"),
    Column("agent_id", Text),
    Column("session_id", Text),
    Column("unit_id", Text),
    Column("conflict_id", Text),
    Column("task_id", Text),
    _required("facts", JSON),
    _required("at", Double),
    _required("hash"),
    _where_set("events_by_unit", "unit_id"),
    _where_set("events_by_conflict", "conflict_id"),
    _where_set("events_by_task", "task_id"),
    Index("events_of_access", "field", "position", postgresql_where=IS_ACCESS, sqlite_where=IS_ACCESS),
)

receipts = Table(
    "receipts",
    metadata,
    _key("field"),
    _key("message_id"),
    _key("agent_id"),
    _required("digest"),
    _required("answer"),
    _required("at", Double),
    Index("receipts_by_age", "at"),
)

keys = Table(
    "keys",
    metadata,
    _key("field"),
    _key("id"),
    _required("name"),
    _required("authority", Integer),
    _required("token_hash"),
    _required("created_at", Double),
    _required("revoked", Boolean),
    Column("rate_limit", Integer),
    Index("keys_by_token", "token_hash"),
)

tickets = Table(
    "tickets",
    metadata,
    _key("field"),
    _key("ticket_hash"),
    _required("token_hash"),
    _required("purpose"),
    _required("expires_at", Double),
    Index("tickets_by_hash", "ticket_hash"),
)

agents = Table(
    "agents",
    metadata,
    _key("field"),
    _key("id"),
    _required("position", BigInteger),
    _required("key_id"),
    _required("role"),
    _required("interests", JSON),
    _required("authority", Integer),
    _required("status"),
    Column("current_task_id", Text),
    Column("current_session_id", Text),
    _required("registered", Boolean),
    _required("empathy_level", Integer),
)

sessions = Table(
    "sessions",
    metadata,
    _key("field"),
    _key("id"),
    Column("created_by", Text),
    _required("status"),
    Column("goal", Text),
    _required("open", Boolean),
    _required("role_visibility", JSON),
    _required("inherit", Boolean),
)

members = Table("members", metadata, _key("field"), _key("agent_id"), _key("session_id"), _required("role"))

tasks = Table(
    "tasks",
    metadata,
    _key("field"),
    _key("session_id"),
    _key("id"),
    _required("position", BigInteger),
    _required("state"),
    Column("assignee", Text),
    Column("expires_at", Double),
    _required("body"),
    Index("tasks_by_assignee", "field", "assignee", "state"),
    Index("tasks_by_expiry", "expires_at"),
)

units = Table(
    "units",
    metadata,
    _key("field"),
    _key("id"),
    _required("position", BigInteger),
    Column("session_id", Text),
    _required("classification"),
    _required("author"),
    _required("type"),
    Column("kept_as", Text),
    _required("status"),
    _required("body"),
    _required("salt"),
    _required("epoch", BigInteger),
    _required("at", Double),
    _required("archived", Boolean),
    _required("derived", Boolean),
    Column("reason", Text),
    _required("embedder"),
    _required("vectors", LargeBinary),
    Index("units_by_position", "field", "position", unique=True),
    Index("units_by_session", "field", "session_id", "position"),
    Index("units_by_embedder", "field", "embedder", "position"),
)

entries = Table(
    "entries",
    metadata,
    _key("field"),
    _key("id"),
    _required("author"),
    _required("epoch", BigInteger),
    Column("key_hash", Text),
    _required("details"),
    Column("stage", Text),
    _required("confidence", Double),
    Column("expires_at", Double),
    _required("uses", BigInteger),
    _required("positives", BigInteger),
    _required("was_promoted", Boolean),
    Column("namespace", LargeBinary),
    Index("entries_by_key", "field", "author", "key_hash"),
    Index("entries_by_namespace", "field", "author", "namespace", "key_hash"),
    Index("entries_by_expiry", "expires_at"),
)

working = Table(
    "working",
    metadata,
    _key("field"),
    _key("agent_id"),
    _key("scope"),
    _key("key_hash"),
    _required("key"),
    Column("value", Text),
    _required("version", BigInteger),
    _required("expires_at", Double),
    _required("kept_until", Double),
)

relations = Table(
    "relations",
    metadata,
    _key("field"),
    _key("target_id"),
    _key("source_id"),
    _key("relation"),
    Index("relations_by_source", "field", "source_id"),
)

unchecked = Table("unchecked", metadata, _key("field"), _key("position", BigInteger), _key("unit_id"))

duties = Table("duties", metadata, _key("field"), _key("name"), _required("holder"), _required("until", Double))

offloads = Table(
    "offloads",
    metadata,
    _key("field"),
    _required("model"),
    _required("bits", Integer),
    _required("position", BigInteger),
    _required("epoch", BigInteger),
    _required("hash"),
    _required("ready", Boolean),
)

served = Table(
    "served",
    metadata,
    _key("field"),
    _key("unit_id"),
    _key("agent_id"),
    _required("position", BigInteger),
    _required("epoch", BigInteger),
    _required("first_at", Double),
    _required("at", Double),
    Index("served_by_agent", "field", "agent_id", "position"),
)

conflicts = Table(
    "conflicts",
    metadata,
    _key("field"),
    _key("id"),
    _required("position", BigInteger),
    _required("type"),
    _required("status"),
    _required("unit_a"),
    _required("unit_b"),
    _required("description"),
    _required("detected_by"),
    _required("confidence", Double),
    _required("votes", JSON),
    Column("escalation", Text),
    Column("resolution", JSON(none_as_null=True)),
    Index("conflicts_by_pair", "field", "unit_a", "unit_b", unique=True),
    Index("conflicts_by_later_unit", "field", "unit_b"),
    Index("conflicts_by_position", "field", "position"),
)

subscriptions = Table(
    "subscriptions",
    metadata,
    _key("field"),
    _key("id"),
    _required("position", BigInteger),
    _required("agent_id"),
    Column("session_id", Text),
    _required("events", JSON),
    _required("min_relevance", Double),
    _required("debounce_ms", Integer),
)
