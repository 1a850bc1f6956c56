"""Model calls, attempts, and finished runs with their files."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "calls",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("key", sa.String(80), nullable=False),
        sa.Column("retest", sa.Integer, nullable=False),
        sa.Column("reply", sa.Text, nullable=False),
        sa.Column("created_at", sa.String(32), nullable=False),
        sa.Index("ix_calls_key_retest", "key", "retest"),
    )
    op.create_table(
        "attempts",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("manifest", sa.String(80), nullable=False, index=True),
        sa.Column("retest", sa.Integer, nullable=False),
        sa.Column("created_at", sa.String(32), nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("number", SERIAL, primary_key=True),
        sa.Column("id", sa.String(64), nullable=False, unique=True),
        sa.Column("suite", sa.Text, nullable=False, index=True),
        sa.Column("manifest", sa.String(80), nullable=False, index=True),
        sa.Column("retest", sa.Integer, nullable=False),
        sa.Column("reviews", sa.String(64), index=True),
        sa.Column("verdict", sa.String(8), nullable=False),
        sa.Column("created_at", sa.String(32), nullable=False),
    )
    op.create_table(
        "run_files",
        sa.Column("run_id", sa.String(64), primary_key=True),
        sa.Column("name", sa.String(128), primary_key=True),
        sa.Column("digest", sa.String(80), nullable=False),
    )
    op.create_table(
        "file_chunks",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("digest", sa.String(80), nullable=False),
        sa.Column("sequence", sa.Integer, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.Index("ix_file_chunks_digest_sequence", "digest", "sequence", unique=True),
    )
