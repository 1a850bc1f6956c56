"""Connections, transactions and migrations."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DatabaseError, IntegrityError

from assay.records.errors import AssayError, InputError, import_extra
from assay.records.messages import t
from assay.store.tables import metadata

DEFAULT_STORE = Path(".assay", "store.db")
MIGRATIONS = Path(__file__).parent / "migrations"
_LOCK_WAIT_SECONDS = 120


def now(ahead: timedelta = timedelta()) -> str:
    """Return the time as text that sorts in time order."""
    return (datetime.now(UTC) + ahead).isoformat(timespec="milliseconds")


def revisions() -> list[str]:
    """List the schema's revisions from the migration files' names, which spares importing Alembic."""
    return sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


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
        return bool(self._engine) or not self._embedded or os.path.isfile(self.location)

    def _open(self) -> Engine:
        self._engine = _embedded(Path(self.location)) if self._embedded else _server(self.location)
        self._migrate()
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

    def _migrate(self) -> None:
        newest = revisions()[-1]
        with self.reading() as connection:
            if _revision(connection) == newest:
                return
        with self.writing(exclusive=True) as connection:
            found = _revision(connection)
            if found is None:
                metadata.create_all(connection)
                connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
                connection.execute(text("INSERT INTO alembic_version VALUES (:newest)"), {"newest": newest})
            elif found not in revisions():
                raise InputError(t("This store was written by a newer Assay. Upgrade Assay to open it."))
            elif found != newest:
                upgrade(connection, newest)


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


def upgrade(connection: Connection, revision: str) -> None:
    """Migrate the schema up to this revision."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return found


def _server(address: str) -> Engine:
    import_extra("psycopg", "postgres")
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or not url.drivername.startswith("postgres"):
        raise InputError(t("A store is a file path or a postgresql:// address."))
    return create_engine(url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, hide_parameters=True)


def _embedded(path: Path) -> Engine:
    if not path.parent.exists():
        # The store holds every case and reply, so it is for its owner alone and stays out of git.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (path.parent / ".gitignore").write_text("*\n", encoding="utf-8")
    path.touch(mode=0o600)
    arguments = {"timeout": _LOCK_WAIT_SECONDS, "isolation_level": None}
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args=arguments, hide_parameters=True)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    try:
        connection.execute("PRAGMA journal_mode=WAL")
    except sqlite3.OperationalError as error:
        # The switch never waits for a lock. Whoever holds it is making the same switch, which lasts.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
    connection.execute("PRAGMA synchronous=NORMAL")
