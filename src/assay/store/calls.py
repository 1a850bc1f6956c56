"""Replies by cache key. The first one stored under a key is the one that counts, for good."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select

from assay.store.database import Store, now
from assay.store.tables.runs import calls

_KEYS_PER_QUERY = 5000
_LOOK_UP = (
    select(calls.c.key, calls.c.reply)
    .where(calls.c.key.in_(bindparam("keys", expanding=True)), calls.c.retest == bindparam("retest"))
    .order_by(calls.c.id.desc())
)
_INSERT = calls.insert()


def find_replies(store: Store, keys: Sequence[str], retest: int) -> dict[str, str]:
    with store.reading() as connection:
        return {
            key: reply
            for start in range(0, len(keys), _KEYS_PER_QUERY)
            for key, reply in connection.execute(
                _LOOK_UP, {"keys": keys[start : start + _KEYS_PER_QUERY], "retest": retest}
            )
        }


def add_replies(store: Store, replies: Sequence[tuple[str, str]], retest: int) -> None:
    created_at = now()
    rows = [{"key": key, "retest": retest, "reply": reply, "created_at": created_at} for key, reply in replies]
    with store.writing() as connection:
        connection.execute(_INSERT, rows)
