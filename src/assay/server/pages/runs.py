"""The pages of one run: its report, and the ways out of REVIEW."""

import shutil
import threading
from itertools import zip_longest
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from assay.labels.blind import checked_text
from assay.labels.review.plan import add_explanation, index_regressions, regressed_cases, subject_of
from assay.labels.review.queue import decide_again, folder_holding, keep_current, open_queue, queue_outlook
from assay.labels.tasks import MAX_ITEMS
from assay.report.page import render
from assay.report.view import line_groups, slice_lines
from assay.runs.book.keeping import stored_record
from assay.server.next_steps import browser_outline, ways_forward, without_commands
from assay.server.outlines import stored_cases, stored_outline
from assay.server.pages.common import (
    PAGE_SIZE,
    TEMPLATES,
    Number,
    PageNumber,
    Text,
    Texts,
    download,
    go_to,
    page,
    scratch_folder,
)
from assay.server.site import Approver, CurrentSite, Site, Viewer
from assay.server.summaries import full_report
from assay.store import activity
from assay.store.reviews import find_run, read_explanations, read_regressions
from assay.store.runs import previous_run, restore_run
from assay.suite import Suite

router = APIRouter()
_deciding = threading.Lock()

_MOST_SLICE_LINES = 20
# A stored report brings its own script, so it gets an origin of its own, with no cookie and no network.
_SANDBOX = (
    "sandbox allow-scripts; default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; "
    "frame-ancestors 'none'"
)


def _keep_current(site: Site, run_id: str) -> str:
    return keep_current(site.store, run_id, site.readable(find_run(site.store, run_id).suite))


@router.get("/runs/{run_id}")
def run_page(request: Request, site: CurrentSite, user: Viewer, run_id: str) -> Response:
    """Show a run's faults and cases, under the one button that is most likely to help."""
    run, newest = find_run(site.store, run_id), find_run(site.store, _keep_current(site, run_id))
    outline = stored_outline(site.store, run_id)
    report, ways = outline.report, ways_forward(site, user, run_id, newest.id, outline)
    at_risk = {
        name: [line for line in slice_lines(report, name) if line.verdict in ("BLOCK", "REVIEW")][:_MOST_SLICE_LINES]
        for name, metric in report.metrics.items()
        if any(part.verdict in ("BLOCK", "REVIEW") for part in metric.slices)
    }
    return page(
        request,
        "run.html",
        run=run,
        newest=newest,
        previous=previous_run(site.store, run_id),
        outline=browser_outline(outline, ways),
        without_commands=without_commands,
        ways=ways,
        groups=line_groups(report),
        slices=at_risk,
    )


@router.get("/runs/{run_id}/report")
def whole_report(site: CurrentSite, _user: Viewer, run_id: str) -> Response:
    """Serve a run's full report. Its top leads to the run's page, or to the report that has replaced it."""
    newest, content = _keep_current(site, run_id), full_report(site.store, run_id)
    banner = render("report_banner.html", TEMPLATES, newest=find_run(site.store, newest), replaced=newest != run_id)
    content = content.replace(b"<main>", f"<main>{banner}".encode(), 1)
    return HTMLResponse(content, headers={"Content-Security-Policy": _SANDBOX})


@router.get("/runs/{run_id}/folder")
def run_folder(site: CurrentSite, _user: Viewer, run_id: str) -> Response:
    """Serve a run's folder as a zip file."""
    _keep_current(site, run_id)
    with scratch_folder() as folder:
        restore_run(site.store, run_id, folder / "run")
        archive = shutil.make_archive(str(folder / "run"), "zip", folder / "run")
        return download(Path(archive).read_bytes(), f"{run_id}.zip")


@router.post("/runs/{run_id}/queue")
def open_review(site: CurrentSite, user: Approver, run_id: str, labellers: Number = 1) -> Response:
    """Open a run's review queue, and lead to it."""
    if (task := open_queue(site.store, run_id, _suite_of(site, run_id), labellers=labellers, person=user.name)) is None:
        return go_to(f"/runs/{run_id}")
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


@router.get("/runs/{run_id}/regressions")
def regression_page(
    request: Request, site: CurrentSite, _user: Viewer, run_id: str, number: PageNumber = 1
) -> Response:
    """Show a run's regressed cases, each with what got worse and its explanation."""
    run, report = find_run(site.store, run_id), stored_outline(site.store, run_id).report
    cases = regressed_cases(report.metrics)[:MAX_ITEMS]
    return page(
        request,
        "regressions.html",
        run=run,
        newest=find_run(site.store, _keep_current(site, run_id)),
        cases=cases,
        demanded={case for metric in report.metrics.values() for case in metric.unexplained},
        page_size=PAGE_SIZE,
        shown=stored_cases(site.store, run_id, cases[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]),
        explanations=read_explanations(site.store, subject_of(report.manifest)),
        number=number,
        more=len(cases) > number * PAGE_SIZE,
    )


@router.post("/runs/{run_id}/explanations")
def explain(
    site: CurrentSite, user: Approver, run_id: str, case: Texts = (), text: Texts = (), shown: Texts = (),
    place: Number = 0, then: Text = "",
) -> Response:  # fmt: skip
    """Save every box of the page that was changed. `shown` holds what each box held when the page was made."""
    report = stored_outline(site.store, find_run(site.store, run_id).id).report
    subject, regressed = subject_of(report.manifest), regressed_cases(report.metrics)[:MAX_ITEMS]
    if set(case).intersection(regressed) - read_regressions(site.store, subject, case).keys():
        with stored_record(site.store, run_id) as record:
            index_regressions(site.store, record, regressed)
    stored = {name: each.text for name, each in read_explanations(site.store, subject).items()}
    for name, typed, before in zip_longest(case, text, shown, fillvalue=""):
        if checked_text(typed) not in ("", checked_text(before), stored.get(name)):
            add_explanation(site.store, subject, name, typed, user.name)
            activity.record(site.store, user.name, "review.explain", run_id, case=name)
    if then == "decide":
        has_news = queue_outlook(site.store, run_id, _suite_of(site, run_id)).has_news
        return decide(site, user, run_id) if has_news else go_to(f"/runs/{run_id}")
    return go_to(f"/runs/{run_id}/regressions?page={place // PAGE_SIZE + 1}#case-{place}")
