"""Reading a run's folder back."""

from pathlib import Path

import msgspec

from assay.files.inputs import Inputs
from assay.files.textfile import reading
from assay.gate.index import CaseIndex, index_cases
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.policy import Policy
from assay.records.report import FORMAT_VERSION, Report, RunMeta
from assay.records.results import NOT_JUDGED, CaseResults, Column, Result, Review
from assay.runs.notices import verdict_notices
from assay.runs.record import META, REPORT, RESULTS, REVIEW, WITHDRAWN, RunRecord


def read_report(folder: Path) -> tuple[Report, RunMeta]:
    """Read the report and the metadata in a run's folder."""
    if (folder / WITHDRAWN).is_dir() and not (folder / REPORT).exists():
        problem = t(
            "A later run that did not finish withdrew this verdict. Run again, or move the files in {name} back "
            "and drop their .old.",
            name=WITHDRAWN,
        )
        raise InputError(problem, folder)
    try:
        with reading(folder / REPORT):
            report = msgspec.json.decode((folder / REPORT).read_bytes(), type=Report)
        with reading(folder / META):
            meta = msgspec.json.decode((folder / META).read_bytes(), type=RunMeta)
    except msgspec.DecodeError as error:
        raise InputError(t("This is not a whole run's folder: {cause}", cause=error), folder) from error
    if report.format_version > FORMAT_VERSION:
        raise InputError(t("This run was written by a newer Assay. Upgrade Assay to open it."), folder)
    return report, meta


def load_record(folder: Path) -> RunRecord:
    """Read a run's whole record from its folder. Checking its digests is left to `verify`."""
    report, meta = read_report(folder)
    try:
        with reading(folder):
            inputs = Inputs.open(folder)
            index = index_cases(inputs.cases, report.policy.slices, report.policy)
            columns = _read_columns(folder / RESULTS, report.policy, inputs, index)
            review = (
                msgspec.json.decode((folder / REVIEW).read_bytes(), type=Review)
                if (folder / REVIEW).exists()
                else Review()
            )
    except ValueError as error:
        raise InputError(t("This is not a whole run's folder: {cause}", cause=error), folder) from error
    derived = {notice.code for notice in verdict_notices(report)}
    return RunRecord(
        report.suite,
        report.policy,
        inputs,
        index,
        columns,
        report.manifest,
        report.judges,
        review,
        report.look,
        report.attempts,
        [notice for notice in report.notices if notice.code not in derived],
        meta.suite,
        meta.rubrics,
        meta.calls,
        meta.reviews,
        (folder / meta.suite_file).resolve() if meta.suite_file and (folder / meta.suite_file).is_file() else None,
    )


def _read_columns(path: Path, policy: Policy, inputs: Inputs, index: CaseIndex) -> dict[str, Column]:
    paired = inputs.baseline is not None
    columns = {
        name: Column([], [] if paired and not metric.pairwise else None) for name, metric in policy.metrics.items()
    }
    decode = msgspec.json.Decoder(CaseResults).decode
    with path.open("rb") as file:
        for case, results in zip(index.ids, map(decode, file), strict=True):
            if results.id != case:
                raise ValueError(f"{path.name}: {results.id} != {case}")
            for name, column in columns.items():
                column.candidate.append(_shared(results.candidate.get(name)))
                if column.baseline is not None:
                    column.baseline.append(_shared(results.baseline.get(name)))
    return columns


def _shared(result: Result | None) -> Result | None:
    """Return the one NOT_JUDGED object for a result that equals it, since the gate knows it by identity."""
    return NOT_JUDGED if result == NOT_JUDGED else result
