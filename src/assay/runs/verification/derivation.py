"""Whether the report and the documents that people read follow from the results and labels."""

from collections.abc import Iterator
from math import isclose
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from assay.records.messages import t, using_language
from assay.records.report import Report, RunMeta
from assay.report.cases import notable_cases
from assay.report.documents import DOCUMENTS, write_documents
from assay.runs.record import REPORT, RunRecord
from assay.runs.verification.integrity import Problem
from assay.runs.verification.qualifications import unearned_standings
from assay.runs.verification.versions import CORRECTION_LAST_CHANGED, is_before
from assay.version import VERSION

_PROSE = ("conclusion", "reasons", "notices")


def underived(folder: Path, record: RunRecord, report: Report, meta: RunMeta) -> Iterator[Problem]:
    """Report what does not follow from the run's results, labels and certificates.

    Another version of Assay words things otherwise, so its run is held to its figures and reason codes alone.
    """
    yield from unearned_standings(record, meta)
    same_version = report.manifest.assay_version == VERSION
    with using_language(meta.language):
        derived = record.report()
        stated, expected = (_comparable(one, same_version) for one in (report, derived))
        place = first_difference(stated, expected)
        documents = _changed_documents(folder, record, report) if same_version and not place else []
    if derived.verdict != report.verdict:
        message = t(
            "The report says {stated}, but its results give {derived}.",
            stated=report.verdict,
            derived=derived.verdict,
        )
        yield Problem("verdict_does_not_follow", message)
    elif place:
        message = t("{file} does not follow from the results, at {place}.", file=REPORT, place=place)
        yield Problem("report_does_not_follow", message)
    for name in documents:
        yield Problem("document_does_not_follow", t("{file} does not say what the report says.", file=name))


def _comparable(report: Report, with_prose: bool) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(report)
    if with_prose:
        return fields
    codes = [(reason.code, reason.metric, reason.verdict) for reason in report.reasons]
    if is_before(report.manifest.assay_version, CORRECTION_LAST_CHANGED):
        corrected = {name: metric for name, metric in report.metrics.items() if metric.correction != "none"}
        fields["metrics"] |= {name: (metric.verdict, metric.uncorrected) for name, metric in corrected.items()}
    return {name: value for name, value in fields.items() if name not in _PROSE} | {"reasons": codes}


def first_difference(one: Any, other: Any, place: str = "$") -> str | None:
    """Where two JSON values part. Numbers may differ in their last bits between machines."""
    if one == other:
        return None
    if isinstance(one, float) and isinstance(other, float) and isclose(one, other, rel_tol=1e-9, abs_tol=1e-12):
        return None
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        keys = list(one)
    elif isinstance(one, list | tuple) and isinstance(other, list | tuple) and len(one) == len(other):
        keys = list(range(len(one)))
    else:
        return place
    return next(filter(None, (first_difference(one[key], other[key], f"{place}.{key}") for key in keys)), None)


def _changed_documents(folder: Path, record: RunRecord, report: Report) -> list[str]:
    cases = notable_cases(report, record.inputs, record.index, record.columns, record.review)
    with TemporaryDirectory() as scratch:
        write_documents(Path(scratch), report, cases, len(record.inputs))
        return [name for name in DOCUMENTS if Path(scratch, name).read_bytes() != (folder / name).read_bytes()]
