"""The pages of runs: their list, reports, trends and comparisons, and the way out of REVIEW."""

import shutil
import threading
from itertools import zip_longest
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from assay.labels.blind import checked_text
from assay.labels.review.plan import add_explanation, index_regressions
from assay.labels.review.queue import (
    decide_again,
    folder_holding,
    keep_current,
    open_queue,
    queues_of,
)
from assay.labels.tasks import task_progress
from assay.report.view import metric_lines, slice_lines
from assay.runs.book.keeping import stored_record
from assay.runs.verification.release import manifest_differences
from assay.server.pages.common import PAGE_SIZE, Number, PageNumber, Text, Texts, download, go_to, page, scratch_folder
from assay.server.site import Approver, CurrentSite, Site, Viewer
from assay.server.summaries import full_report, instrument, paired_changes, regressed_in, summaries
from assay.store import activity
from assay.store.reviews import find_run, list_runs, read_explanations, read_regressions
from assay.store.runs import restore_run
from assay.suite import Suite

router = APIRouter()
_deciding = threading.Lock()

# A stored report brings its own script, so it gets an origin of its own, with no cookie and no network.
_SANDBOX = (
    "sandbox allow-scripts; default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; "
    "frame-ancestors 'none'"
)


def _keep_current(site: Site, run_id: str) -> str:
    return keep_current(site.store, run_id, site.readable(find_run(site.store, run_id).suite))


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
    """Serve a run's full report, with its cases."""
    _keep_current(site, run_id)
    return HTMLResponse(full_report(site.store, run_id), headers={"Content-Security-Policy": _SANDBOX})


@router.get("/runs/{run_id}/folder")
def run_folder(site: CurrentSite, _user: Viewer, run_id: str) -> Response:
    """Serve a run's folder as a zip file."""
    _keep_current(site, run_id)
    with scratch_folder() as folder:
        restore_run(site.store, run_id, folder / "run")
        archive = shutil.make_archive(str(folder / "run"), "zip", folder / "run")
        return download(Path(archive).read_bytes(), f"{run_id}.zip")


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


@router.post("/runs/{run_id}/queue")
def open_review(site: CurrentSite, user: Approver, run_id: str, labellers: Number = 1) -> Response:
    """Open a run's review queue, and lead to it."""
    if (task := open_queue(site.store, run_id, _suite_of(site, run_id), labellers=labellers, person=user.name)) is None:
        return go_to(f"/runs/{run_id}?nothing_to_label=true")
    activity.record(site.store, user.name, "review.open", run_id, task=task.id, items=task.size)
    return go_to(f"/tasks/{task.id}?run={run_id}")


@router.post("/runs/{run_id}/decide")
def decide(site: CurrentSite, user: Approver, run_id: str) -> Response:
    """Decide a run again, and lead to its new report."""
    suite = _suite_of(site, run_id)
    with _deciding, scratch_folder() as scratch:
        run = decide_again(site.store, run_id, folder_holding(site.store, run_id, suite) or scratch, suite)
    activity.record(
        site.store, user.name, "review.decide", run.meta.run_id, reviews=run.meta.reviews, verdict=run.verdict
    )
    return go_to(f"/runs/{run.meta.run_id}")


def _suite_of(site: Site, run_id: str) -> Suite | None:
    return site.served(find_run(site.store, run_id).suite)


@router.post("/runs/{run_id}/regressions")
def open_regressions(site: CurrentSite, _user: Approver, run_id: str) -> Response:
    """Prepare the texts of a run's regressed cases, and lead to them."""
    cases = regressed_in(site.store, find_run(site.store, run_id).id)
    with stored_record(site.store, run_id) as record:
        index_regressions(site.store, record, cases)
    return go_to(f"/runs/{run_id}/regressions")


@router.get("/runs/{run_id}/regressions")
def regression_page(
    request: Request, site: CurrentSite, _user: Viewer, run_id: str, number: PageNumber = 1
) -> Response:
    """Show a run's regressed cases with their explanations."""
    run, [summary] = find_run(site.store, run_id), summaries(site.store, [run_id])
    cases = regressed_in(site.store, run_id)
    shown = cases[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]
    return page(
        request,
        "regressions.html",
        run=run,
        cases=cases,
        page_size=PAGE_SIZE,
        shown=shown,
        texts=read_regressions(site.store, summary.subject, shown),
        explanations=read_explanations(site.store, summary.subject),
        number=number,
        more=len(cases) > number * PAGE_SIZE,
    )


@router.post("/runs/{run_id}/explanations")
def explain(
    site: CurrentSite, user: Approver, run_id: str, case: Texts = (), text: Texts = (), shown: Texts = (),
    place: Number = 0, then: Text = "",
) -> Response:  # fmt: skip
    """Save every box of the page that was changed. `shown` holds what each box held when the page was made."""
    [summary] = summaries(site.store, [find_run(site.store, run_id).id])
    stored = {name: each.text for name, each in read_explanations(site.store, summary.subject).items()}
    for name, typed, before in zip_longest(case, text, shown, fillvalue=""):
        if checked_text(typed) not in ("", checked_text(before), stored.get(name)):
            add_explanation(site.store, summary.subject, name, typed, user.name)
            activity.record(site.store, user.name, "review.explain", run_id, case=name)
    if then == "decide":
        return decide(site, user, run_id)
    return go_to(f"/runs/{run_id}/regressions?page={place // PAGE_SIZE + 1}#case-{place}")
