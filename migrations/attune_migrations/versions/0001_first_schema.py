"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "agents",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("interests", sa.JSON(), nullable=False),
        sa.Column("authority", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("current_task_id", sa.Text(), nullable=True),
        sa.Column("current_session_id", sa.Text(), nullable=True),
        sa.Column("registered", sa.Boolean(), nullable=False),
        sa.Column("empathy_level", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("field", "id"),
    )
    op.create_table(
        "conflicts",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("unit_a", sa.Text(), nullable=False),
        sa.Column("unit_b", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("detected_by", sa.Text(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("votes", sa.JSON(), nullable=False),
        sa.Column("escalation", sa.Text(), nullable=True),
        sa.Column("resolution", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("field", "id"),
    )
    op.create_index("conflicts_by_later_unit", "conflicts", ["field", "unit_b"])
    op.create_index("conflicts_by_pair", "conflicts", ["field", "unit_a", "unit_b"], unique=True)
    op.create_index("conflicts_by_position", "conflicts", ["field", "position"])
    op.create_table(
        "events",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=True),
        sa.Column("session_id", sa.Text(), nullable=True),
        sa.Column("unit_id", sa.Text(), nullable=True),
        sa.Column("conflict_id", sa.Text(), nullable=True),
        sa.Column("task_id", sa.Text(), nullable=True),
        sa.Column("facts", sa.JSON(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("field", "position"),
    )
    op.create_index(
        "events_by_conflict",
        "events",
        ["field", "conflict_id"],
        postgresql_where=sa.text("conflict_id IS NOT NULL"),
        sqlite_where=sa.text("conflict_id IS NOT NULL"),
    )
    op.create_index(
        "events_by_task",
        "events",
        ["field", "task_id"],
        postgresql_where=sa.text("task_id IS NOT NULL"),
        sqlite_where=sa.text("task_id IS NOT NULL"),
    )
    op.create_index(
        "events_by_unit",
        "events",
        ["field", "unit_id"],
        postgresql_where=sa.text("unit_id IS NOT NULL"),
        sqlite_where=sa.text("unit_id IS NOT NULL"),
    )
    op.create_table(
        "fields",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("genesis", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("field"),
    )
    op.create_table(
        "keys",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("authority", sa.Integer(), nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revoked", sa.Boolean(), nullable=False),
        sa.Column("rate_limit", sa.Integer()),
        sa.PrimaryKeyConstraint("field", "id"),
    )
    op.create_index("keys_by_token", "keys", ["token_hash"])
    op.create_table(
        "members",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("field", "agent_id", "session_id"),
    )
    op.create_table(
        "receipts",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("field", "message_id", "agent_id"),
    )
    op.create_index("receipts_by_age", "receipts", ["at"])
    op.create_table(
        "relations",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("target_id", sa.Text(), nullable=False),
        sa.Column("source_id", sa.Text(), nullable=False),
        sa.Column("relation", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("field", "target_id", "source_id", "relation"),
    )
    op.create_index("relations_by_source", "relations", ["field", "source_id"])
    op.create_table(
        "served",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("unit_id", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("first_at", sa.Double(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("field", "unit_id", "agent_id"),
    )
    op.create_index("served_by_agent", "served", ["field", "agent_id", "position"])
    op.create_table(
        "sessions",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("goal", sa.Text(), nullable=True),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.Column("role_visibility", sa.JSON(), nullable=False),
        sa.Column("inherit", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("field", "id"),
    )
    op.create_table(
        "subscriptions",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=True),
        sa.Column("events", sa.JSON(), nullable=False),
        sa.Column("min_relevance", sa.Double(), nullable=False),
        sa.Column("debounce_ms", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("field", "id"),
    )
    op.create_table(
        "tasks",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("assignee", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("field", "session_id", "id"),
    )
    op.create_index("tasks_by_assignee", "tasks", ["field", "assignee", "state"])
    op.create_index("tasks_by_expiry", "tasks", ["expires_at"])
    op.create_table(
        "tickets",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("ticket_hash", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("field", "ticket_hash"),
    )
    op.create_index("tickets_by_hash", "tickets", ["ticket_hash"])
    op.create_table(
        "unchecked",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("unit_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("field", "position", "unit_id"),
    )
    op.create_table(
        "units",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=True),
        sa.Column("classification", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("kept_as", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("archived", sa.Boolean(), nullable=False),
        sa.Column("derived", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("embedder", sa.Text(), nullable=False),
        sa.Column("vectors", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("field", "id"),
    )
    op.create_index("units_by_embedder", "units", ["field", "embedder", "position"])
    op.create_index("units_by_position", "units", ["field", "position"], unique=True)
    op.create_index("units_by_session", "units", ["field", "session_id", "position"])
    op.create_table(
        "entries",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("key_hash", sa.Text(), nullable=True),
        sa.Column("details", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=True),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("uses", sa.BigInteger(), nullable=False),
        sa.Column("positives", sa.BigInteger(), nullable=False),
        sa.Column("was_promoted", sa.Boolean(), nullable=False),
        sa.Column("namespace", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("field", "id"),
    )
    op.create_index("entries_by_expiry", "entries", ["expires_at"])
    op.create_index("entries_by_key", "entries", ["field", "author", "key_hash"])
    op.create_index("entries_by_namespace", "entries", ["field", "author", "namespace", "key_hash"])
    op.create_table(
        "working",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("agent_id", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("key_hash", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=True),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("kept_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("field", "agent_id", "scope", "key_hash"),
    )
    op.create_table(
        "vault",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("data_key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    is_access = sa.text("kind = 'context.accessed'")
    op.create_index(
        "events_of_access", "events", ["field", "position"], postgresql_where=is_access, sqlite_where=is_access
    )
    op.create_table(
        "duties",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("field", "name"),
    )
    op.create_table(
        "offloads",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("bits", sa.Integer(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("ready", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("field"),
    )
