"""What the service's commands print."""

from pathlib import Path

from assay.messages import t
from assay.report.cases import notable_cases
from assay.report.terminal import make_console, plain, print_list, print_report
from assay.runs.record import load_record, read_report
from assay.service.wire import Baseline, Standing
from assay.verification.screens import describe_waiver


def print_standing(found: Standing, folder: Path) -> None:
    console = make_console()
    (report, meta), record = read_report(folder), load_record(folder)
    cases = notable_cases(report, record.inputs, record.index, record.columns, record.review)
    print_report(console, report, cases, meta.calls, folder)
    facts: list[tuple[object, object]] = [(t("status"), found.state)]
    if found.stale or (found.state == "success" and found.verdict != "PASS"):
        facts = [(t("status"), f"{found.state}: {found.description}")]
    if found.reasons:
        facts.append((t("reasons"), " ".join(found.reasons)))
    facts += [(t("waiting"), describe_waiver(waiver)) for waiver in found.waivers if not waiver.approver]
    print_list(console, t("Job {id}", id=found.job), facts)
    if found.link:
        console.print(plain(found.link), soft_wrap=True)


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
