"""Attempts and finished runs. A run's whole folder is kept, so it outlives the next run that overwrites it."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from sqlalchemy import Connection, Row, exists, func, select

from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.notice_codes import ACCEPTED
from assay.records.report import Attempts, Report, RunMeta
from assay.store.activity import log
from assay.store.database import Store, now
from assay.store.tables import attempts, file_chunks, run_files, run_summaries, runs

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

T = TypeVar("T")

_CHUNK_BYTES = 4 * 2**20
_COMMIT = "commit"


def next_retest(store: Store) -> int:
    """Return the number for a new retest. An unfinished one keeps its number, so that it resumes."""
    with store.reading() as connection:
        return int(connection.scalar(select(func.max(runs.c.retest))) or 0) + 1


def count_attempt(store: Store, manifest: str, retest: int) -> Attempts:
    """Record an attempt as it starts, so that one abandoned halfway still counts."""
    with store.writing(exclusive=True) as connection:
        connection.execute(attempts.insert(), {"manifest": manifest, "retest": retest, "created_at": now()})
        retests = connection.scalars(select(attempts.c.retest).where(attempts.c.manifest == manifest)).all()
        earlier = connection.scalars(select(runs.c.verdict).where(runs.c.manifest == manifest).order_by(runs.c.number))
        return Attempts(len(retests), len(set(retests) - {0}), list(earlier))


def save_run(
    store: Store, report: Report, meta: RunMeta, manifest: str, retest: int, files: Mapping[Path, str]
) -> None:
    """Keep a run and its `files`, which maps each path to its digest. The same content is only stored once."""
    row = {
        "id": meta.run_id,
        "suite": report.suite,
        "manifest": manifest,
        "retest": retest,
        "reviews": meta.reviews,
        "verdict": report.verdict,
        "created_at": meta.created_at,
    }
    keep_content(store, files)
    with store.writing(exclusive=True) as connection:
        connection.execute(runs.insert(), row)
        names = [{"run_id": meta.run_id, "name": path.name, "digest": digest} for path, digest in files.items()]
        connection.execute(run_files.insert(), names)
        commit = {"run_id": meta.run_id, "part": _COMMIT, "content": report.manifest.commit or ""}
        connection.execute(run_summaries.insert(), commit)
        # An acceptance is made in a file beside the suite, so the store first learns of it from a run.
        for notice in report.notices:
            if notice.code == ACCEPTED and notice.phrase:
                terms = dict(notice.phrase.values)
                log(connection, str(terms.pop("person")), "review.accept", meta.run_id, **terms)


def keep_content(store: Store, files: Mapping[Path, str]) -> None:
    """Keep files under their digests. Each is whole or absent, whether or not a run comes to name it."""
    with store.writing(exclusive=True) as connection:
        for path, digest in files.items():
            add_content(connection, path, digest)


def add_content(connection: Connection, path: Path, digest: str) -> None:
    """Keep a file under its digest. The transaction must be exclusive."""
    if connection.scalar(select(file_chunks.c.id).where(file_chunks.c.digest == digest).limit(1)):
        return
    with path.open("rb") as file:
        for sequence, chunk in enumerate(iter(partial(file.read, _CHUNK_BYTES), b"")):
            connection.execute(
                file_chunks.insert(), {"digest": digest, "sequence": sequence, "data": zstd.compress(chunk, 1)}
            )


def run_file_digests(store: Store, run_id: str) -> dict[str, str]:
    """Return the digest of each of a run's files, by name."""
    with store.reading() as connection:
        rows = connection.execute(select(run_files.c.name, run_files.c.digest).where(run_files.c.run_id == run_id))
        digests = dict(rows.all())
    if not digests:
        raise InputError(t("The store has no run '{id}'.", id=run_id))
    return digests


def read_content(store: Store, digest: str) -> Iterator[bytes]:
    """Yield the content that is kept under a digest, in pieces."""
    query = select(file_chunks.c.data).where(file_chunks.c.digest == digest).order_by(file_chunks.c.sequence)
    with store.reading() as connection:
        yield from map(zstd.decompress, connection.scalars(query.execution_options(yield_per=1)))


def restore_content(store: Store, digest: str, path: Path) -> None:
    """Write the content that is kept under a digest to a file."""
    with path.open("wb") as file:
        file.writelines(read_content(store, digest))


def stored_file(store: Store, run_id: str, name: str) -> bytes:
    """Return the content of one of a run's files."""
    return b"".join(read_content(store, run_file_digests(store, run_id)[name]))


def stored_json(store: Store, run_id: str, name: str, kind: type[T]) -> T:
    """Decode one of a run's JSON files."""
    return msgspec.json.decode(stored_file(store, run_id, name), type=kind)


def restore_run(store: Store, run_id: str, folder: Path) -> None:
    """Write a stored run's folder again, byte for byte."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, digest in run_file_digests(store, run_id).items():
        restore_content(store, digest, folder / Path(name).name)


def suite_names(store: Store) -> list[str]:
    """List the suites that have a stored run."""
    with store.reading() as connection:
        return sorted(connection.scalars(select(runs.c.suite).distinct()))


def search_runs(
    store: Store,
    *,
    limit: int,
    offset: int = 0,
    suite: str = "",
    verdict: str = "",
    text: str = "",
    current: bool = False,
) -> Sequence[Row[Any]]:
    """List the reports that match, the newest first, each with its `commit` and whether a review has `replaced` it.

    `text` is part of a commit or of an id. An empty filter matches everything.
    """
    _index_commits(store)
    commit, replaced = run_summaries.c.content, exists().where(runs.alias("later").c.reviews == runs.c.id)
    query = select(runs, commit.label("commit"), replaced.label("replaced")).join(
        run_summaries, (run_summaries.c.run_id == runs.c.id) & (run_summaries.c.part == _COMMIT)
    )
    filters = [
        (suite, runs.c.suite == suite),
        (verdict, runs.c.verdict == verdict),
        (text, commit.icontains(text, autoescape=True) | runs.c.id.icontains(text, autoescape=True)),
        (current, ~replaced),
    ]
    query = query.where(*(condition for given, condition in filters if given))
    with store.reading() as connection:
        return connection.execute(query.order_by(runs.c.number.desc()).limit(limit).offset(offset)).all()


def _index_commits(store: Store) -> None:
    """Note the commit of each run that came from an earlier release or from another store."""
    noted = select(run_summaries.c.run_id).where(run_summaries.c.part == _COMMIT)
    with store.reading() as connection:
        missing = connection.scalars(select(runs.c.id).where(runs.c.id.not_in(noted))).all()
    for run_id in missing:
        keep_parts(store, run_id, {_COMMIT: stored_json(store, run_id, "report.json", Report).manifest.commit or ""})


def first_report(store: Store, run_id: str) -> Row[Any]:
    """Return a run's row from before any review. Its time and number say when the candidate was tested."""
    with store.reading() as connection:
        row = connection.execute(select(runs).where(runs.c.id == run_id)).one()
    return first_report(store, row.reviews) if row.reviews else row


def suite_history(store: Store, suite: str, limit: int, before: int | None = None) -> list[tuple[str, str]]:
    """List a suite's last runs, the newest first, as the id of each run's current report and the time of the run.

    A review does not move a run in this order. `before` is the number of a run.
    """
    own = select(*runs.c["id", "reviews", "created_at"]).where(runs.c.suite == suite)
    first = own.where(runs.c.reviews.is_(None)).order_by(runs.c.number.desc()).limit(limit)
    with store.reading() as connection:
        reviews = connection.execute(own.where(runs.c.reviews.is_not(None)).order_by(runs.c.number))
        following = {row.reviews: row.id for row in reviews}
        rows = connection.execute(first if before is None else first.where(runs.c.number < before)).all()
    history = []
    for row in rows:
        current = row.id
        while current in following:
            current = following[current]
        history.append((current, row.created_at))
    return history


def previous_run(store: Store, run_id: str) -> str | None:
    """Return the id of the current report of the suite's run before this one, if there is one."""
    first = first_report(store, run_id)
    return next((earlier for earlier, _ in suite_history(store, first.suite, 1, first.number)), None)


def held_parts(store: Store, run_ids: Sequence[str], part: str) -> dict[str, str]:
    """Return a text that `keep_parts` kept, for each of these runs that has it."""
    query = select(*run_summaries.c["run_id", "content"]).where(run_summaries.c.part == part)
    with store.reading() as connection:
        return dict(connection.execute(query.where(run_summaries.c.run_id.in_(run_ids))).all())


def keep_parts(store: Store, run_id: str, parts: Mapping[str, str]) -> None:
    """Keep texts that were derived from a run, each under a name of up to 16 characters. The first text stands."""
    with store.writing(exclusive=True) as connection:
        held = set(connection.scalars(select(run_summaries.c.part).where(run_summaries.c.run_id == run_id)))
        for part in parts.keys() - held:
            connection.execute(run_summaries.insert(), {"run_id": run_id, "part": part, "content": parts[part]})
