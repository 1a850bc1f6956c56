"""Audited days of production traffic, alarms, and which log files and notifications are done."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "monitor_days",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("suite", sa.Text, nullable=False),
        sa.Column("day", sa.String(10), nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("results", sa.Text, nullable=False),
        sa.Column("created_at", sa.String(32), nullable=False),
        sa.Index("ix_monitor_days_suite_day", "suite", "day", unique=True),
    )
    op.create_table(
        "monitor_events",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("suite", sa.Text, nullable=False, index=True),
        sa.Column("content", sa.Text, nullable=False),
    )
    op.create_table(
        "monitor_marks",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("suite", sa.Text, nullable=False, index=True),
        sa.Column("mark", sa.String(80), nullable=False),
    )
