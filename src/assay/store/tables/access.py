"""Users, their tokens and the activity log. A user's newest row is the one in force."""

from sqlalchemy import Column, String, Table, Text

from assay.store.tables import Serial, metadata

users = Table(
    "users",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", String(80), nullable=False, index=True),
    Column("roles", Text, nullable=False),
    Column("created_at", String(32), nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("user_name", String(80), nullable=False, index=True),
    Column("token_hash", String(64), nullable=False, unique=True),
    Column("session_hash", String(64), nullable=False, unique=True),
    Column("created_at", String(32), nullable=False),
)

token_revocations = Table(
    "token_revocations",
    metadata,
    Column("token_id", String(32), primary_key=True),
    Column("created_at", String(32), nullable=False),
)

audit_log = Table(
    "audit_log",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("actor", Text, nullable=False),
    Column("action", String(64), nullable=False),
    Column("subject", Text, nullable=False),
    Column("details", Text, nullable=False),
    Column("created_at", String(32), nullable=False),
)
