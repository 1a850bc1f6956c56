"""The trusted service's jobs, waivers and approved baselines."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "submissions",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("created_at", sa.String(32), nullable=False),
        sa.Index("ix_submissions_person_created_at", "person", "created_at"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("suite", sa.Text, nullable=False),
        sa.Column("profile", sa.Text),
        sa.Column("commit_id", sa.String(64), nullable=False),
        sa.Column("build", sa.Text),
        sa.Column("pull_request", sa.BigInteger),
        sa.Column("baseline", sa.String(64)),
        sa.Column("setup", sa.String(80), nullable=False),
        sa.Column("predictions", sa.String(80)),
        sa.Column("upload", sa.String(80)),
        sa.Column("upload_format", sa.String(8), nullable=False),
        sa.Column("retest", sa.Boolean, nullable=False),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("created_at", sa.String(32), nullable=False),
        sa.Index("ix_jobs_suite_commit_id", "suite", "commit_id"),
        sa.Index("ix_jobs_suite_pull_request", "suite", "pull_request"),
    )
    op.create_table(
        "job_runs",
        sa.Column("run_id", sa.String(64), primary_key=True),
        sa.Column("job_id", sa.BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "job_failures",
        sa.Column("job_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("exit_code", sa.Integer, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("created_at", sa.String(32), nullable=False),
    )
    op.create_table(
        "job_tasks",
        sa.Column("job_id", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.String(16), primary_key=True),
        sa.Column("due_at", sa.String(32), index=True),
        sa.Column("wakes", sa.Integer, nullable=False),
        sa.Column("claims", sa.Integer, nullable=False),
        sa.Column("holder", sa.String(32)),
        sa.Column("held_until", sa.String(32), nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
    )
    op.create_table(
        "waivers",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("job_id", sa.BigInteger, nullable=False, index=True),
        sa.Column("reasons", sa.Text, nullable=False),
        sa.Column("why", sa.Text, nullable=False),
        sa.Column("requester", sa.Text, nullable=False),
        sa.Column("expires_at", sa.String(32), nullable=False),
        sa.Column("created_at", sa.String(32), nullable=False),
    )
    op.create_table(
        "waiver_approvals",
        sa.Column("waiver_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("approver", sa.Text, nullable=False),
        sa.Column("created_at", sa.String(32), nullable=False),
    )
    op.create_table(
        "baselines",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("suite", sa.Text, nullable=False, index=True),
        sa.Column("job_id", sa.BigInteger),
        sa.Column("run_id", sa.String(64)),
        sa.Column("previous", sa.BigInteger),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("why", sa.Text, nullable=False),
        sa.Column("created_at", sa.String(32), nullable=False),
    )
