"""Accepting a REVIEW from a run's folder."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from assay.labels.review.folder import open_run
from assay.records.book import Acceptance
from assay.records.errors import InputError
from assay.records.masking import masked
from assay.records.messages import t
from assay.records.people import person_name
from assay.records.text import printable
from assay.runs.acceptances import ACCEPTANCES_FILE, LONGEST, add_acceptance, binding_of, why_unacceptable
from assay.runs.record import read_report
from assay.runs.verification.release import reason_names
from assay.suite.sources import PathLike

_MOST_CHARACTERS = 1000


@dataclass(frozen=True)
class Accepted:
    """An acceptance, and the file to commit."""

    acceptance: Acceptance
    path: Path


def accept_review(
    folder: PathLike, person: str, why: str, *, lasts: timedelta = timedelta(days=7), suite: PathLike | None = None
) -> Accepted:
    """Record beside the suite that `person` accepts this run's REVIEW. It counts once the file is committed.

    Example: `assay.accept_review("assay-report", "Ann Li", "Only 60 cases exist for this market.")`
    """
    record, report = open_run(Path(folder), suite)[0], read_report(Path(folder))[0]
    if problem := why_unacceptable(report):
        raise InputError(problem)
    why = printable(" ".join(why.split()))
    if not 0 < len(why) <= _MOST_CHARACTERS:
        raise InputError(t("Say why, in up to {count} characters.", count=_MOST_CHARACTERS))
    if not timedelta(0) < lasts <= LONGEST:
        raise InputError(t("An acceptance lasts {days} days at most.", days=LONGEST.days))
    if record.suite_folder is None:
        raise InputError(t("An acceptance is kept beside the suite, which was not found. Name it with --suite."))
    now, reasons = datetime.now(UTC).replace(microsecond=0), tuple(reason_names(report))
    bound = binding_of(report.manifest)
    acceptance = Acceptance(report.suite, person_name(person), masked(why), reasons, now, now + lasts, bound)
    add_acceptance(record.suite_folder, acceptance)
    return Accepted(acceptance, record.suite_folder / ACCEPTANCES_FILE)
