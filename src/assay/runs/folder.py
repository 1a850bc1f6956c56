"""Writing a run's folder, and keeping it in the store."""

import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import structs

from assay import store as queries
from assay.files.inputs import BASELINE, CANDIDATE, CASES, EVIDENCE_FILE
from assay.files.paths import relative
from assay.files.seal import write_seal
from assay.files.spool import file_digest
from assay.records.digests import digest
from assay.records.errors import AssayError, InputError
from assay.records.masking import mask, masked, masked_settings
from assay.records.messages import language, t
from assay.records.phrases import edited
from assay.records.report import RunMeta, Verdict
from assay.records.results import Result, Review, Unknown, other_than_passed
from assay.report.documents import DOCUMENTS
from assay.runs.record import META, REPORT, RESULTS, REVIEW, WITHDRAWN, RunRecord, read_report
from assay.runs.run import Run
from assay.store import Store
from assay.store.database import now

DEFAULT_OUT = "assay-report"
SIGNATURE = "signature.json"
OVERTAKEN = "overtaken"
RUN_FILES = (CASES, CANDIDATE, BASELINE, EVIDENCE_FILE, RESULTS, REVIEW, *DOCUMENTS, SIGNATURE, META, REPORT)


def clear_folder(out: Path, inputs: Iterable[Path] = ()) -> None:
    """Set an earlier verdict aside. Refuse to overwrite an input, or a file that no run wrote."""
    if out.exists() and not out.is_dir():
        raise InputError(t("The output folder is a file."), out)
    taken = [out / name for name in RUN_FILES if (out / name).exists()]
    precious = {path.resolve() for path in inputs}
    if clash := next((path for path in taken if path.resolve() in precious or not (out / META).exists()), None):
        raise InputError(t("The run would overwrite this file. Choose another folder with --out."), clash)
    for name in (REPORT, SIGNATURE, *DOCUMENTS):
        if (out / name).exists():
            (out / WITHDRAWN).mkdir(exist_ok=True)
            os.replace(out / name, out / WITHDRAWN / f"{name}.old")
    # These are copies of the report with its failure modes, and must not outlive its verdict.
    for name in ("explained.html", "explained.md"):
        (out / name).unlink(missing_ok=True)


@contextmanager
def workspace(out: Path) -> Iterator[Path]:
    """Make a scratch folder on the same disk as `out`, so that finished files can be moved there whole.

    Its name says when the run began, which decides between two runs that share `out`.
    """
    out.mkdir(parents=True, exist_ok=True)
    for abandoned in out.glob(".work-*"):
        if datetime.now().timestamp() - abandoned.stat().st_mtime > 7 * 86400:
            shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f".work-{time.time_ns()}-", dir=out) as work:
        yield Path(work)


def conclude_run(record: RunRecord) -> Run:
    """Derive a run's report from its record. Nothing is written."""
    _mask_keys(record)
    meta = RunMeta(
        run_id=f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
        created_at=now(),
        language=language(),
        reviews=record.reviews,
        suite=record.suite,
        rubrics=record.rubrics,
        calls=record.calls,
        files={},
    )
    return Run(record, record.report(), meta)


def publish(
    record: RunRecord, work: Path, out: Path, store: Store, retest: int = 0, attempt_key: str | None = None
) -> Run:
    """Derive the report, write every file in `work`, keep them in the store, and move them to `out`."""
    (work / SIGNATURE).unlink(missing_ok=True)

    def keep(digests: dict[str, str]) -> dict[str, str]:
        # A partial run is no point in the suite's history.
        if not record.partial:
            queries.runs.keep_content(store, {work / name: found for name, found in digests.items()})
        return digests

    # Writing, hashing and compressing the large files need no interpreter, so they go on beside the report.
    with ThreadPoolExecutor(1) as aside:
        inputs = aside.submit(copy_context().run, lambda: keep(record.inputs.save(work)))
        run = conclude_run(record)
        with (work / RESULTS).open("wb", buffering=2**20) as file:
            file.writelines(record.result_lines())
        results = aside.submit(copy_context().run, lambda: keep({RESULTS: file_digest(work / RESULTS)}))
        run = _write_report(run, work, out)
    report, digests = run.report, inputs.result() | results.result()
    digests = {name: digests.get(name) or file_digest(work / name) for name in RUN_FILES if (work / name).exists()}
    meta = structs.replace(run.meta, began_ns=int(work.name.split("-")[1]), files=digests)
    write_json(work / META, meta)
    write_seal(work / META, work / SIGNATURE)
    digests = digests | {SIGNATURE: file_digest(work / SIGNATURE)}
    files = {work / name: found for name, found in digests.items()} | {work / META: file_digest(work / META)}
    if not record.partial:
        queries.runs.save_run(store, report, meta, attempt_key or digest(record.manifest), retest, files)
    return run.placed(meta, _take_folder(work, out, store, report.verdict, meta))


def _write_report(run: Run, work: Path, out: Path) -> Run:
    """Write the review, the report and its documents, and return the run as it will stand in `out`."""
    if run.record.review != Review():
        write_json(work / REVIEW, run.record.review)
    write_json(work / REPORT, run.report)
    suite_file = relative(run.record.suite_file.resolve(), out.resolve()) if run.record.suite_file else None
    run = run.placed(structs.replace(run.meta, suite_file=suite_file))
    for name, content in run.documents().items():
        (work / name).write_bytes(content)
    return run


def _mask_keys(record: RunRecord) -> None:
    """Mask keys in the record itself, so that every file and the store get the same text, and the run verifies."""
    record.suite, record.rubrics = masked_settings(record.suite), masked(record.rubrics)
    record.notices, record.review = [*map(masked, record.notices)], masked(record.review)
    for column in record.columns.values():
        for results in (column.candidate, column.baseline or []):
            # A check may give the very same failure to many cases.
            last = done = None
            for position, result in other_than_passed(results):
                if result.detail or result.replies or result.label:
                    results[position] = done = done if result is last else _without_keys(result)
                    last = result


def _without_keys(result: Result) -> Result:
    broke = result.unknown in (Unknown.CHECK_ERROR, Unknown.INVALID_SCORE, Unknown.PROVIDER_ERROR)
    return masked(result.because(edited(result.why, mask)) if broke else result)


def _take_folder(work: Path, out: Path, store: Store, verdict: Verdict, meta: RunMeta) -> Path:
    """Move a finished run to `out`, unless a run that began later has already put its verdict there."""
    with store.writing(exclusive=True):
        later = _later_verdict(out, meta)
        folder = out / OVERTAKEN if later else out
        folder.mkdir(exist_ok=True)
        move_run(work, folder)
    if verdict == "PASS" and later not in (None, "PASS"):
        problem = t(
            "A run that began later ended in {verdict}, and that stands. This one's report is in {folder}.",
            verdict=later,
            folder=folder,
        )
        raise AssayError(problem)
    return folder


def _later_verdict(out: Path, ours: RunMeta) -> Verdict | None:
    try:
        report, theirs = read_report(out)
    except InputError:
        return None
    # A time in the future comes from another machine's clock, and not from a run beside this one.
    return report.verdict if ours.began_ns < theirs.began_ns <= time.time_ns() else None


def move_run(work: Path, out: Path) -> None:
    """Move a run's files. Its metadata goes first and its verdict last, so that a half-moved folder claims nothing."""
    for name in dict.fromkeys((META, *RUN_FILES)):
        # Renaming a large file over another makes some file systems write it out first.
        if name != META or not (work / name).exists():
            (out / name).unlink(missing_ok=True)
        if (work / name).exists():
            os.replace(work / name, out / name)
    shutil.rmtree(out / WITHDRAWN, ignore_errors=True)


def write_json(path: Path, value: object) -> None:
    """Write a value as indented JSON."""
    path.write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")
