"""Opening SQLite or PostgreSQL, and bringing its schema up to date."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError

from assay.records.errors import InputError, import_extra
from assay.records.messages import t
from assay.store.tables import metadata

MIGRATIONS = Path(__file__).parent / "migrations"
_LOCK_WAIT_SECONDS = 120


def revisions() -> list[str]:
    """List the schema's revisions from the migration files' names, which spares importing Alembic."""
    return sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def is_current(connection: Connection) -> bool:
    """Tell whether the schema is the newest."""
    return _revision(connection) == revisions()[-1]


def migrate(connection: Connection) -> None:
    """Create the schema, or upgrade it to the newest. The transaction must be exclusive."""
    found, newest = _revision(connection), revisions()[-1]
    if found is None:
        metadata.create_all(connection)
        connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
        connection.execute(text("INSERT INTO alembic_version VALUES (:newest)"), {"newest": newest})
    elif found not in revisions():
        raise InputError(t("This store was written by a newer Assay. Upgrade Assay to open it."))
    elif found != newest:
        upgrade(connection, newest)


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


def server_engine(address: str) -> Engine:
    """Return a pool of connections to a PostgreSQL database."""
    import_extra("psycopg", "postgres")
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or not url.drivername.startswith("postgres"):
        raise InputError(t("A store is a file path or a postgresql:// address."))
    return create_engine(url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, hide_parameters=True)


def embedded_engine(path: Path) -> Engine:
    """Return a pool of connections to an SQLite file."""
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
