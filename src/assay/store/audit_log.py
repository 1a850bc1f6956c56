"""Who did what. Entries are added, and nothing in Assay changes or removes one."""

from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import Connection, select

from assay.store import Store
from assay.store.database import now
from assay.store.tables.access import audit_log


@dataclass(frozen=True)
class Entry:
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
    with store.writing() as connection:
        log(connection, actor, action, subject, **details)


def entries(store: Store, before: int | None = None, limit: int | None = 100) -> list[Entry]:
    """The newest first."""
    query = select(audit_log).order_by(audit_log.c.id.desc()).limit(limit)
    with store.reading() as connection:
        rows = connection.execute(query if before is None else query.where(audit_log.c.id < before))
        return [
            Entry(row.id, row.actor, row.action, row.subject, msgspec.json.decode(row.details), row.created_at)
            for row in rows
        ]
