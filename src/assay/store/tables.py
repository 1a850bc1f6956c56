"""The store's tables. Every change needs a migration in `migrations/versions`."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, MetaData, String, Table, Text

metadata = MetaData(naming_convention={"ix": "ix_%(table_name)s_%(column_0_N_name)s"})

# SQLite numbers rows by itself only when the key is spelled INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")


calls = Table(
    "calls",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("key", String(80), nullable=False),
    Column("retest", Integer, nullable=False),
    Column("reply", Text, nullable=False),
    Column("created_at", String(32), nullable=False),
    Index(None, "key", "retest"),
)

attempts = Table(
    "attempts",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("manifest", String(80), nullable=False, index=True),
    Column("retest", Integer, nullable=False),
    Column("created_at", String(32), nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("id", String(64), nullable=False, unique=True),
    Column("suite", Text, nullable=False, index=True),
    Column("manifest", String(80), nullable=False, index=True),
    Column("retest", Integer, nullable=False),
    Column("reviews", String(64), index=True),
    Column("verdict", String(8), nullable=False),
    Column("created_at", String(32), nullable=False),
)

run_files = Table(
    "run_files",
    metadata,
    Column("run_id", String(64), primary_key=True),
    Column("name", String(128), primary_key=True),
    Column("digest", String(80), nullable=False),
)

file_chunks = Table(
    "file_chunks",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("digest", String(80), nullable=False),
    Column("sequence", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
    Index(None, "digest", "sequence", unique=True),
)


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


book = Table(
    "book",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("digest", String(80), nullable=False, unique=True),
    Column("criterion", String(32), nullable=False, index=True),
    Column("content", Text, nullable=False),
)

bookmarks = Table(
    "bookmarks",
    metadata,
    Column("name", String(96), primary_key=True),
    Column("place", Serial, nullable=False),
)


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
