"""Connections and transactions. SQLAlchemy is loaded at the first query, since a run has other work to start on."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Self

from assay.records.errors import AssayError, InputError
from assay.records.messages import t

if TYPE_CHECKING:
    from sqlalchemy import Connection, Engine

DEFAULT_STORE = Path(".assay", "store.db")


def now(ahead: timedelta = timedelta()) -> str:
    """Return the time as text that sorts in time order."""
    return (datetime.now(UTC) + ahead).isoformat(timespec="milliseconds")


class Store:
    """An SQLite file, created if need be, or a PostgreSQL database. A `lazy` one is opened on first use."""

    def __init__(self, location: str | Path, lazy: bool = False) -> None:
        self.location, self._embedded = str(location), "://" not in str(location)
        self._engine: Engine | None = None
        if not lazy:
            self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        if self._engine:
            self._engine.dispose()

    @property
    def engine(self) -> Engine:
        """The pool of connections."""
        return self._engine or self._open()

    @property
    def exists(self) -> bool:
        """Whether there may be anything to read. Asking creates nothing."""
        if self._engine or not self._embedded:
            return True
        return os.path.isfile(self.location) and os.path.getsize(self.location) > 0

    def create(self) -> None:
        """Make an empty SQLite file if there is none, which shows that the place can be written."""
        if not self._embedded:
            return
        path = Path(self.location)
        if not path.parent.exists():
            # The store holds every case and reply, so it is for its owner alone and stays out of git.
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            (path.parent / ".gitignore").write_text("*\n", encoding="utf-8")
        path.touch(mode=0o600)

    def _open(self) -> Engine:
        from assay.store import engines

        self.create()
        place = self.location
        self._engine = engines.embedded_engine(Path(place)) if self._embedded else engines.server_engine(place)
        try:
            with self.reading() as connection:
                if engines.is_current(connection):
                    return self._engine
            with self.writing(exclusive=True) as connection:
                engines.migrate(connection)
        except BaseException:
            # The next use must fail in the same way, and not write to a schema that it does not know.
            self._engine.dispose()
            self._engine = None
            raise
        return self._engine

    def reading(self) -> AbstractContextManager[Connection]:
        """Open a connection for reading."""
        return self._connect()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Open a connection for several reads that must all see one moment. Writers are not held up."""
        with self._connect() as connection:
            connection.exec_driver_sql("BEGIN" if self._embedded else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self, exclusive: bool = False) -> Iterator[Connection]:
        """Open a transaction. Use `exclusive` when what is written depends on what was read."""
        with self._connect() as connection, connection.begin():
            if self._embedded:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif exclusive:
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(418464162169)")
            yield connection

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        from sqlalchemy.exc import DatabaseError, IntegrityError

        try:
            with self.engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise
        except DatabaseError as error:
            place = self.engine.url.database if self._embedded else self.engine.url.set(query={}).render_as_string()
            problem = t(
                "The store {place} failed: {cause}. Once that is fixed, the same command resumes.",
                place=place,
                cause=error.orig,
            )
            raise AssayError(problem) from error


def open_store(
    given: str | os.PathLike[str] | Store | None, default: Path = DEFAULT_STORE, create: bool = True, lazy: bool = False
) -> AbstractContextManager[Store]:
    """Open the given store, else the one in ASSAY_STORE, else the default. One that is already open stays open."""
    if isinstance(given, Store):
        return nullcontext(given)
    location = os.fspath(given or os.environ.get("ASSAY_STORE") or default)
    if not (create or "://" in location or Path(location).is_file()):
        raise InputError(t("There is no store here. Name one with --store."), location)
    return Store(location, lazy)
