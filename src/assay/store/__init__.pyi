from . import book, calls, runs
from .database import Store, open_store

__all__ = ["Store", "book", "calls", "open_store", "runs"]
