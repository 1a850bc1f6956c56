"""Model calls, attempts, and finished runs with their files."""

from sqlalchemy import Column, Index, Integer, LargeBinary, String, Table, Text

from assay.store.tables import Serial, metadata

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
