"""Scored days of production traffic, alarms, and which log files and notifications are done."""

from sqlalchemy import Column, Index, String, Table, Text

from assay.store.tables import Serial, metadata

monitor_days = Table(
    "monitor_days",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("suite", Text, nullable=False),
    Column("day", String(10), nullable=False),
    Column("content", Text, nullable=False),
    Column("results", Text, nullable=False),
    Column("created_at", String(32), nullable=False),
    Index(None, "suite", "day", unique=True),
)

monitor_events = Table(
    "monitor_events",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("suite", Text, nullable=False, index=True),
    Column("content", Text, nullable=False),
)

monitor_marks = Table(
    "monitor_marks",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("suite", Text, nullable=False, index=True),
    Column("mark", String(80), nullable=False),
)

monitor_rows = Table(
    "monitor_rows",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("suite", Text, nullable=False),
    Column("kind", String(32), nullable=False),
    Column("day", String(10), nullable=False),
    Column("content", Text, nullable=False),
    Index(None, "suite", "kind", "day"),
)
