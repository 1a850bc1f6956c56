"""The server's users, activity log, jobs, waivers and baselines. Only `job_tasks`, the to-do list, is ever updated."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, String, Table, Text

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


submissions = Table(
    "submissions",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("person", Text, nullable=False),
    Column("created_at", String(32), nullable=False),
    Index(None, "person", "created_at"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("suite", Text, nullable=False),
    Column("profile", Text),
    Column("commit_id", String(64), nullable=False),
    Column("build", Text),
    Column("pull_request", BigInteger),
    Column("baseline", String(64)),
    Column("setup", String(80), nullable=False),
    Column("predictions", String(80)),
    Column("upload", String(80)),
    Column("upload_format", String(8), nullable=False),
    Column("retest", Boolean, nullable=False),
    Column("person", Text, nullable=False),
    Column("created_at", String(32), nullable=False),
    Index(None, "suite", "commit_id"),
    Index(None, "suite", "pull_request"),
)

job_runs = Table(
    "job_runs",
    metadata,
    Column("run_id", String(64), primary_key=True),
    Column("job_id", BigInteger, nullable=False, index=True),
)

job_failures = Table(
    "job_failures",
    metadata,
    Column("job_id", BigInteger, primary_key=True, autoincrement=False),
    Column("exit_code", Integer, nullable=False),
    Column("message", Text, nullable=False),
    Column("created_at", String(32), nullable=False),
)

job_tasks = Table(
    "job_tasks",
    metadata,
    Column("job_id", BigInteger, primary_key=True),
    Column("kind", String(16), primary_key=True),
    Column("due_at", String(32), index=True),
    Column("wakes", Integer, nullable=False),
    Column("claims", Integer, nullable=False),
    Column("holder", String(32)),
    Column("held_until", String(32), nullable=False),
    Column("outcome", Text, nullable=False),
)

waivers = Table(
    "waivers",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("job_id", BigInteger, nullable=False, index=True),
    Column("reasons", Text, nullable=False),
    Column("why", Text, nullable=False),
    Column("requester", Text, nullable=False),
    Column("expires_at", String(32), nullable=False),
    Column("created_at", String(32), nullable=False),
)

waiver_approvals = Table(
    "waiver_approvals",
    metadata,
    Column("waiver_id", BigInteger, primary_key=True, autoincrement=False),
    Column("approver", Text, nullable=False),
    Column("created_at", String(32), nullable=False),
)

baselines = Table(
    "baselines",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("suite", Text, nullable=False, index=True),
    Column("job_id", BigInteger),
    Column("run_id", String(64)),
    Column("previous", BigInteger),
    Column("person", Text, nullable=False),
    Column("why", Text, nullable=False),
    Column("created_at", String(32), nullable=False),
)
