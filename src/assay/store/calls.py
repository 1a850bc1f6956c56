"""Replies by cache key. Within one retest, the first one stored under a key is the one that counts."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from assay.store.database import Store, now
from assay.store.tables import calls

_KEYS_PER_QUERY = 5000
_FROM_ANY_RETEST = (
    select(calls.c.key, calls.c.reply, calls.c.retest)
    .where(calls.c.key.in_(bindparam("keys", expanding=True)))
    .order_by(calls.c.retest, calls.c.id.desc())
)
_FROM_ONE_RETEST = _FROM_ANY_RETEST.where(calls.c.retest == bindparam("retest"))
_INSERT = calls.insert()


class Stored(NamedTuple):
    reply: str
    retest: int


def find_replies(store: Store, keys: Sequence[str], retest: int | None) -> dict[str, Stored]:
    """Look up replies by key. Without a `retest`, each key's reply is from the latest retest that has one."""
    if not store.exists:
        return {}
    query = _FROM_ANY_RETEST if retest is None else _FROM_ONE_RETEST
    with store.reading() as connection:
        return {
            key: Stored(reply, number)
            for start in range(0, len(keys), _KEYS_PER_QUERY)
            for key, reply, number in connection.execute(
                query, {"keys": keys[start : start + _KEYS_PER_QUERY], "retest": retest}
            )
        }


def last_retest(store: Store) -> int:
    """Return the highest retest under which a reply is stored, or 0."""
    if not store.exists:
        return 0
    with store.reading() as connection:
        return int(connection.scalar(select(func.max(calls.c.retest))) or 0)


def add_replies(store: Store, replies: Sequence[tuple[str, str]], retest: int) -> None:
    """Store replies, each given as its key and its JSON."""
    created_at = now()
    rows = [{"key": key, "retest": retest, "reply": reply, "created_at": created_at} for key, reply in replies]
    with store.writing() as connection:
        connection.execute(_INSERT, rows)


def drop_replies(store: Store, prefix: str) -> None:
    """Delete the replies whose key is this prefix, or this prefix and then hexadecimal digits."""
    with store.writing() as connection:
        connection.execute(calls.delete().where(calls.c.key.between(prefix, prefix + "z")))
