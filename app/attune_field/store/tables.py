"""The schema. Every primary key starts with the field, so that Postgres can be sharded by field.

Times are seconds since 1970. A `position` is a place in the field's log.
"""

from typing import Any

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True)


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


fields = Table(
    "fields",
    metadata,
    _key("field"),
    _required("position", BigInteger),
    _required("epoch", BigInteger),
    _required("hash"),
)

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
    _required("facts", JSON),
    _required("at", Double),
    _required("hash"),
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
    Index("keys_by_token", "token_hash"),
)

tickets = Table(
    "tickets",
    metadata,
    _key("field"),
    _key("ticket_hash"),
    _required("token_hash"),
    _required("subscription_id"),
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
    _required("registered", Boolean),
)

sessions = Table(
    "sessions",
    metadata,
    _key("field"),
    _key("id"),
    Column("created_by", Text),
)

members = Table("members", metadata, _key("field"), _key("agent_id"), _key("session_id"))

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
    _required("status"),
    _required("body"),
    Column("retraction_reason", Text),
    _required("embedder"),
    _required("vectors", LargeBinary),
    Index("units_by_position", "field", "position", unique=True),
    Index("units_by_session", "field", "session_id", "position"),
    Index("units_by_embedder", "field", "embedder", "position"),
)

relations = Table("relations", metadata, _key("field"), _key("target_id"), _key("source_id"), _key("relation"))

unchecked = Table("unchecked", metadata, _key("field"), _key("position", BigInteger), _key("unit_id"))

served = Table(
    "served",
    metadata,
    _key("field"),
    _key("unit_id"),
    _key("agent_id"),
    _required("position", BigInteger),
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
