"""The book of labels, and how far each of its readers has come."""

from sqlalchemy import Column, String, Table, Text

from assay.store.tables import Serial, metadata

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
