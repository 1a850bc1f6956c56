"""The append-only database: rows are added, never changed. SQLite by default."""

from assay.store.database import Store, open_store

__all__ = ["Store", "open_store"]
