"""The activity log, which says who did what. Nothing in Assay changes or removes an entry."""

from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, select

from assay.store.database import Store, now
from assay.store.tables import audit_log


class Activity(Struct, frozen=True):
    id: int
    actor: str
    action: str
    subject: str
    details: dict[str, Any]
    created_at: str


def log(connection: Connection, actor: str, action: str, subject: str, /, **details: object) -> None:
    """Add an entry in the transaction that does the deed, so that neither exists without the other."""
    row = {"actor": actor, "action": action, "subject": subject, "created_at": now()}
    connection.execute(audit_log.insert(), row | {"details": msgspec.json.encode(details).decode()})


def record(store: Store, actor: str, action: str, subject: str, /, **details: object) -> None:
    """Add an entry in a transaction of its own."""
    with store.writing() as connection:
        log(connection, actor, action, subject, **details)


def entries(store: Store, before: int | None = None, limit: int | None = 100) -> list[Activity]:
    """List the entries, newest first. `before` is the id of an entry."""
    query = select(audit_log).order_by(audit_log.c.id.desc()).limit(limit)
    with store.reading() as connection:
        rows = connection.execute(query if before is None else query.where(audit_log.c.id < before))
        return [
            Activity(row.id, row.actor, row.action, row.subject, msgspec.json.decode(row.details), row.created_at)
            for row in rows
        ]
