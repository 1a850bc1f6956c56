"""A stored report, and the summary of it that lists and charts read in its place."""

from collections.abc import Sequence

import msgspec
from msgspec import structs

from assay.records.digests import digest
from assay.records.messages import language
from assay.records.report import MetricReport, Report, RunMeta
from assay.runs.book.keeping import stored_record
from assay.runs.notices import reworded
from assay.runs.record import META, REPORT
from assay.runs.run import Run
from assay.store import Store
from assay.store.labelling import as_json
from assay.store.runs import held_parts, keep_parts, stored_file, stored_json
from assay.version import VERSION


def stored_report(store: Store, run_id: str) -> Report:
    """Return a run's report in the reader's language."""
    return reworded(stored_json(store, run_id, REPORT, Report), stored_json(store, run_id, META, RunMeta).language)


def full_report(store: Store, run_id: str) -> bytes:
    """Return a run's report.html, which is made again for a reader of the other language."""
    meta = stored_json(store, run_id, META, RunMeta)
    if meta.language == language():
        return stored_file(store, run_id, "report.html")
    report = stored_report(store, run_id)
    with stored_record(store, run_id) as record:
        return Run(record, report, meta).documents()["report.html"]


def summaries(store: Store, run_ids: Sequence[str]) -> list[Report]:
    """Return each run's report in the reader's language, without its reasons, slices and lists of cases."""
    # Another version may word a report differently, so each version keeps its own summary.
    part = digest(["figures", VERSION, language()])[-16:]
    held = held_parts(store, run_ids, part)
    for run_id in set(run_ids) - held.keys():
        held[run_id] = as_json(_cut_down(stored_report(store, run_id)))
        keep_parts(store, run_id, {part: held[run_id]})
    return [msgspec.json.decode(held[run_id], type=Report) for run_id in run_ids]


def _cut_down(report: Report) -> Report:
    metrics = {name: _figures(metric) for name, metric in report.metrics.items()}
    return structs.replace(report, reasons=[], metrics=metrics, attribution={}, grounding=None)


def _figures(metric: MetricReport) -> MetricReport:
    change = metric.change and structs.replace(metric.change, fixed=[], regressed=[])
    return structs.replace(
        metric, change=change, slices=[], unknown_ids=[], failed_outright=[], unresolved=[], unexplained=[]
    )


def instrument(report: Report, metric: str) -> tuple[str | None, ...]:
    """Return the digests of what a metric was measured with."""
    manifest, judge = report.manifest, report.policy.metrics[metric].judge or ""
    return manifest.checks.get(metric), manifest.judges.get(judge), manifest.rubrics.get(judge)
