"""The book of labels, and the log rows that the monitor has seen. The book fills from earlier labels on first use."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "book",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("digest", sa.String(80), nullable=False, unique=True),
        sa.Column("criterion", sa.String(32), nullable=False, index=True),
        sa.Column("content", sa.Text, nullable=False),
    )
    op.create_table(
        "bookmarks",
        sa.Column("name", sa.String(96), primary_key=True),
        sa.Column("place", SERIAL, nullable=False),
    )
    op.create_table(
        "monitor_rows",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("suite", sa.Text, nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("day", sa.String(10), nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.Index("ix_monitor_rows_suite_kind_day", "suite", "kind", "day"),
    )
