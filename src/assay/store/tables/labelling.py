"""Labelling tasks, what was shown to whom, what they answered, and a small summary of each run for the pages."""

from sqlalchemy import Boolean, Column, Index, Integer, String, Table, Text

from assay.store.tables import Serial, metadata

tasks = Table(
    "tasks",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("id", String(32), nullable=False, unique=True),
    Column("suite", Text, nullable=False, index=True),
    Column("content", Text, nullable=False),
)

task_items = Table(
    "task_items",
    metadata,
    Column("task_id", String(32), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("content", Text, nullable=False),
)

offers = Table(
    "offers",
    metadata,
    Column("ticket", String(32), primary_key=True),
    Column("task_id", String(32), nullable=False),
    Column("position", Integer, nullable=False),
    Column("person", String(80), nullable=False),
    Column("purpose", String(16), nullable=False),
    Column("swapped", Boolean, nullable=False),
    Column("created_at", String(32), nullable=False),
    Index(None, "task_id", "position"),
    Index(None, "task_id", "person", "created_at"),
)

labels = Table(
    "labels",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("ticket", String(32), unique=True),
    Column("task_id", String(32), nullable=False),
    Column("position", Integer, nullable=False),
    Column("person", String(80), nullable=False),
    Column("purpose", String(16), nullable=False),
    Column("label", String(32), nullable=False),
    Column("grounds", Text, nullable=False),
    Column("created_at", String(32), nullable=False),
    Index(None, "task_id", "position"),
    Index(None, "task_id", "person"),
)

disagreement_tags = Table(
    "disagreement_tags",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("task_id", String(32), nullable=False, index=True),
    Column("position", Integer, nullable=False),
    Column("tag", String(32), nullable=False),
    Column("person", String(80), nullable=False),
    Column("created_at", String(32), nullable=False),
)

review_queues = Table(
    "review_queues",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("run_id", String(64), nullable=False, index=True),
    Column("task_id", String(32), nullable=False, index=True),
)

regressions = Table(
    "regressions",
    metadata,
    Column("subject", String(80), primary_key=True),
    Column("case_id", Text, primary_key=True),
    Column("content", Text, nullable=False),
)

explanations = Table(
    "explanations",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("subject", String(80), nullable=False, index=True),
    Column("case_id", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("person", String(80), nullable=False),
    Column("created_at", String(32), nullable=False),
)

run_summaries = Table(
    "run_summaries",
    metadata,
    Column("run_id", String(64), primary_key=True),
    Column("part", String(16), primary_key=True),
    Column("content", Text, nullable=False),
)
