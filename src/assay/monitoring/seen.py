"""Which rows of the logs are new. A row is known by its content, so its file and its place there do not matter.

The store keeps a short fingerprint of each row. They are compared in a temporary database, so memory stays flat.
"""

import hashlib
import sqlite3
from collections.abc import Iterator
from itertools import islice
from typing import Self

import msgspec

from assay.datasets.logs import Entry
from assay.files import cells
from assay.monitoring.journal import Journal

_KEY_BYTES = 10
_KEYS_AT_ONCE = 10_000
_encode = msgspec.json.Encoder(enc_hook=repr, order="sorted").encode


def fingerprint(content: object) -> bytes:
    """Hash plain data to a few bytes, whatever the order of its keys."""
    try:
        encoded = _encode(content)
    except (TypeError, ValueError):
        # JSON cannot hold half a character or a key that is not text.
        encoded = ascii(content).encode()
    return hashlib.blake2s(encoded, digest_size=_KEY_BYTES).digest()


def request_key(entry: Entry) -> bytes:
    """Identify a request by what another export keeps: its moment, id, user, question and answer."""
    time = entry.time()
    texts = (entry.row.get(name) for name in ("id", "user", "input", "answer"))
    return fingerprint(
        [time and time.timestamp(), *("" if text is None else cells.text(text).strip() for text in texts)]
    )


class SeenRows:
    """The fingerprints of one kind in the journal, and those added since. Each belongs to the day of its row."""

    def __init__(self, journal: Journal, kind: str) -> None:
        self._journal, self._kind, self._loaded = journal, kind, set[str]()
        self._scratch = sqlite3.connect("")
        self._scratch.executescript(
            "CREATE TABLE seen (day TEXT, key BLOB, new INTEGER, PRIMARY KEY (day, key)) WITHOUT ROWID;"
            "CREATE TABLE copies (file TEXT, key BLOB, count INTEGER, PRIMARY KEY (file, key)) WITHOUT ROWID;"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._scratch.close()

    def add(self, day: str, key: bytes) -> bool:
        """Note a fingerprint, and tell whether it is new."""
        if day not in self._loaded:
            self._loaded.add(day)
            for stored in map(bytes.fromhex, self._journal.seen(self._kind, day)):
                keys = ((day, stored[at : at + _KEY_BYTES]) for at in range(0, len(stored), _KEY_BYTES))
                self._scratch.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?, 0)", keys)
        return bool(self._scratch.execute("INSERT OR IGNORE INTO seen VALUES (?, ?, 1)", (day, key)).rowcount)

    def add_request(self, day: str, entry: Entry) -> bool:
        """Note a request, and tell whether it is new. Equal rows in one file are separate requests."""
        key = request_key(entry)
        counting = "INSERT INTO copies VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count"
        [(copy,)] = self._scratch.execute(counting, (str(entry.path), key))
        return self.add(day, key if copy == 1 else fingerprint([key, copy]))

    def forget(self, day: str, key: bytes) -> None:
        """Take back a new fingerprint, so that its row is new on the next run too."""
        self._scratch.execute("UPDATE seen SET new = 0 WHERE day = ? AND key = ?", (day, key))

    def added(self, only_day: str | None = None) -> Iterator[tuple[str, str, str]]:
        """Yield the new fingerprints in pieces for the journal, each as its kind, its day and its content."""
        for day in [only_day] if only_day else sorted(self._loaded):
            keys = (key for (key,) in self._scratch.execute("SELECT key FROM seen WHERE day = ? AND new", (day,)))
            while piece := b"".join(islice(keys, _KEYS_AT_ONCE)):
                yield self._kind, day, piece.hex()
