"""What the service's commands print."""

from collections.abc import Iterator
from pathlib import Path

from assay.records.messages import t
from assay.report.cases import notable_cases
from assay.report.terminal import make_console, plain, print_list, print_report
from assay.runs.reading import load_record, read_report
from assay.runs.verification.page import describe_waiver
from assay.server.forges.base import state_name
from assay.server.service.wire import Baseline, Standing


def print_standing(found: Standing, folder: Path, link: str) -> None:
    console = make_console()
    (report, meta), record = read_report(folder), load_record(folder)
    cases = notable_cases(report, record.inputs, record.index, record.columns, record.review)
    print_report(console, report, cases, meta.calls, folder)
    print_list(console, t("Job {id}", id=found.job), _facts(found))
    console.print(plain(link), soft_wrap=True)


def _facts(found: Standing) -> Iterator[tuple[str, str]]:
    waived = found.state == "success" and found.verdict != "PASS"
    yield t("status"), state_name(found.state) + (f": {found.description}" if found.stale or waived else "")
    if found.reasons:
        yield t("reasons"), " ".join(found.reasons)
    yield from ((t("waiting"), describe_waiver(waiver)) for waiver in found.waivers if not waiver.approver)
    if found.state == "pending" and not found.stale:
        step = t("If labels can settle this, an approver gives them at the link below. Then run 'assay fetch'.")
        yield t("next"), step


def describe_baseline(baseline: Baseline) -> str:
    if baseline.job is None:
        return t("The baseline of {suite} is the suite's own.", suite=baseline.suite)
    return t(
        "The baseline of {suite} is the commit {commit} (job {job}), set by {person} at {time}. {why}",
        suite=baseline.suite,
        commit=baseline.commit,
        job=baseline.job,
        person=baseline.person,
        time=baseline.since,
        why=baseline.why,
    )
