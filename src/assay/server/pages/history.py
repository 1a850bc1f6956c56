"""Runs, trends and comparisons."""

import shutil
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from assay.labels.review.queue import find_run, follow_corrections, keep_current, list_runs, queues_of
from assay.labels.tasks import task_progress
from assay.report.view import metric_lines, slice_lines
from assay.runs.verification.differences import manifest_differences
from assay.server.access import Viewer
from assay.server.pages.common import PAGE_SIZE, PageNumber, download, page, scratch_folder
from assay.server.site import CurrentSite, Site
from assay.server.summaries import paired_changes, summaries
from assay.server.trends import instrument, trends
from assay.store.runs import restore_run, stored_file, suite_names

router = APIRouter()

_RUNS_IN_A_TREND = 60
# A stored report brings its own script, so it gets an origin of its own, with no cookie and no network.
_SANDBOX = "sandbox allow-scripts; default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def _keep_current(site: Site, run_id: str) -> str:
    return keep_current(site.store, run_id, site.readable(find_run(site.store, run_id).suite))


@router.get("/runs")
def run_list(request: Request, site: CurrentSite, _user: Viewer, suite: str = "", number: PageNumber = 1) -> Response:
    """List the reports, after those that rest on a corrected label have been decided again."""
    follow_corrections(site.store, site.readable)
    found = list_runs(site.store, suite, PAGE_SIZE + 1, (number - 1) * PAGE_SIZE)
    shown = found[:PAGE_SIZE]
    rows = list(zip(shown, summaries(site.store, [run.id for run in shown]), strict=True))
    return page(
        request,
        "runs.html",
        rows=rows,
        suite=suite,
        suites=suite_names(site.store),
        number=number,
        more=len(found) > PAGE_SIZE,
    )


@router.get("/runs/{run_id}")
def run_page(
    request: Request, site: CurrentSite, _user: Viewer, run_id: str, nothing_to_label: bool = False
) -> Response:
    """Show a report, and point to the newer one if later labels have overtaken it."""
    run, [summary] = find_run(site.store, run_id), summaries(site.store, [run_id])
    return page(
        request,
        "run.html",
        run=run,
        summary=summary,
        newest=find_run(site.store, _keep_current(site, run_id)),
        lines=metric_lines(summary.report),
        slices={
            name: slice_lines(summary.report, name) for name, metric in summary.report.metrics.items() if metric.slices
        },
        queues=[(task, task_progress(site.store, task)) for task in queues_of(site.store, run_id)],
        others=[other for other in list_runs(site.store, run.suite, PAGE_SIZE) if other.id != run_id],
        nothing_to_label=nothing_to_label,
    )


@router.get("/runs/{run_id}/report")
def whole_report(site: CurrentSite, _user: Viewer, run_id: str) -> Response:
    """Serve a run's full report as it was written."""
    _keep_current(site, run_id)
    content = stored_file(site.store, run_id, "report.html")
    return HTMLResponse(content, headers={"Content-Security-Policy": f"{_SANDBOX}; frame-ancestors 'none'"})


@router.get("/runs/{run_id}/folder")
def run_folder(site: CurrentSite, _user: Viewer, run_id: str) -> Response:
    """Serve a run's folder as a zip file."""
    _keep_current(site, run_id)
    with scratch_folder() as folder:
        restore_run(site.store, run_id, folder / "run")
        archive = shutil.make_archive(str(folder / "run"), "zip", folder / "run")
        return download(Path(archive).read_bytes(), f"{run_id}.zip")


@router.get("/trends")
def trend_page(request: Request, site: CurrentSite, _user: Viewer, suite: str = "") -> Response:
    """Chart each metric over a suite's recent runs."""
    suite = suite or next((run.suite for run in list_runs(site.store, None, 1)), "")
    found = list_runs(site.store, suite, _RUNS_IN_A_TREND)
    superseded = {run.reviews for run in found}
    ids = [run.id for run in reversed(found) if run.id not in superseded]
    history = [(run_id, summary.report) for run_id, summary in zip(ids, summaries(site.store, ids), strict=True)]
    dates = {run.id: run.created_at for run in found}
    return page(
        request, "trends.html", suite=suite, suites=suite_names(site.store), trends=trends(history), dates=dates
    )


@router.get("/compare")
def comparison(request: Request, site: CurrentSite, _user: Viewer, old: str, new: str) -> Response:
    """Show two runs side by side, and what differs between them."""
    runs = [find_run(site.store, run_id) for run_id in (old, new)]
    before, after = reports = [summary.report for summary in summaries(site.store, [old, new])]
    metrics = list(before.metrics | after.metrics)
    alike = [
        name
        for name in metrics
        if name in before.metrics and name in after.metrics and instrument(before, name) == instrument(after, name)
    ]
    # A pairwise metric is already a comparison, with its own run's baseline.
    pairable = [name for name in alike if not after.policy.metrics[name].pairwise]
    return page(
        request,
        "compare.html",
        runs=runs,
        reports=reports,
        metrics=metrics,
        alike=alike,
        pairable=pairable,
        paired=paired_changes(site.store, old, new, pairable) if pairable else {},
        differences=manifest_differences(before.manifest, after.manifest),
    )
