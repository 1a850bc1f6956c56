"""The append-only database: rows are added, never changed. SQLite by default.

The modules of queries that `__init__.pyi` lists are imported on first use, so a run starts without SQLAlchemy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
