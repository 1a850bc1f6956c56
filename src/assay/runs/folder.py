"""Writing a run's folder, and keeping it in the store."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from assay.errors import InputError
from assay.files.inputs import BASELINE, CANDIDATE, CASES, EVIDENCE_FILE, write_evidence
from assay.files.spool import encode_line, file_digest
from assay.manifest import digest
from assay.manifest.seal import write_seal
from assay.messages import language, t
from assay.records.report import Report, RunMeta, Verdict
from assay.records.results import Review
from assay.report.cases import CaseView, notable_cases
from assay.report.documents import DOCUMENTS, write_documents
from assay.runs.record import META, REPORT, RESULTS, REVIEW, WITHDRAWN, RunRecord
from assay.store import Store
from assay.store.database import now
from assay.store.runs import save_run

DEFAULT_OUT = "assay-report"
SIGNATURE = "signature.json"
RUN_FILES = (CASES, CANDIDATE, BASELINE, EVIDENCE_FILE, RESULTS, REVIEW, *DOCUMENTS, SIGNATURE, META, REPORT)


@dataclass(frozen=True)
class Run:
    report: Report
    meta: RunMeta
    folder: Path
    cases: list[CaseView]
    """The cases most worth reading, the worst first."""

    @property
    def verdict(self) -> Verdict:
        return self.report.verdict

    @property
    def exit_code(self) -> int:
        return self.report.exit_code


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


@contextmanager
def workspace(out: Path) -> Iterator[Path]:
    """A scratch folder on the same disk as `out`, so that finished files can be moved there whole."""
    out.mkdir(parents=True, exist_ok=True)
    for abandoned in out.glob(".work-*"):
        if datetime.now().timestamp() - abandoned.stat().st_mtime > 7 * 86400:
            shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=".work-", dir=out) as work:
        yield Path(work)


def publish(
    record: RunRecord, work: Path, out: Path, store: Store, retest: int = 0, attempt_key: str | None = None
) -> Run:
    """Derive the report, write every file in `work`, keep them in the store, and move them to `out`."""
    (work / SIGNATURE).unlink(missing_ok=True)
    report, inputs = record.report(), record.inputs
    digests = {}
    for spool in (inputs.cases, inputs.candidate, inputs.baseline):
        if spool is not None:
            digests[spool.path.name] = spool.digest
            if spool.path.parent != work:
                shutil.copyfile(spool.path, work / spool.path.name)
    write_evidence(work, inputs.evidence)
    with (work / RESULTS).open("wb") as file:
        file.writelines(map(encode_line, record.case_results()))
    if record.review != Review():
        write_json(work / REVIEW, record.review)
    write_json(work / REPORT, report)
    cases = notable_cases(report, inputs, record.index, record.columns, record.review)
    write_documents(work, report, cases, len(inputs))
    digests = {name: digests.get(name) or file_digest(work / name) for name in RUN_FILES if (work / name).exists()}
    meta = RunMeta(
        run_id=f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
        created_at=now(),
        language=language(),
        reviews=record.reviews,
        suite=record.suite,
        rubrics=record.rubrics,
        calls=record.calls,
        files=digests,
    )
    write_json(work / META, meta)
    write_seal(work / META, work / SIGNATURE)
    digests = digests | {SIGNATURE: file_digest(work / SIGNATURE)}
    files = {work / name: found for name, found in digests.items()} | {work / META: file_digest(work / META)}
    save_run(store, report, meta, attempt_key or digest(record.manifest), retest, files)
    move_run(work, out)
    return Run(report, meta, out, cases)


def move_run(work: Path, out: Path) -> None:
    """The mark of a run's folder comes first and the verdict last, so that a half-moved folder claims nothing."""
    for name in dict.fromkeys((META, *RUN_FILES)):
        if (work / name).exists():
            os.replace(work / name, out / name)
        else:
            (out / name).unlink(missing_ok=True)
    shutil.rmtree(out / WITHDRAWN, ignore_errors=True)


def write_json(path: Path, value: object) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")
