"""The way out of REVIEW: opening a run's queue, explaining its regressions, and deciding again."""

import threading
from itertools import zip_longest

from fastapi import APIRouter, Request, Response

from assay.labels.blind import checked_text
from assay.labels.review.explanations import add_explanation, index_regressions, read_explanations, read_regressions
from assay.labels.review.items import stored_record
from assay.labels.review.queue import decide_again, find_run, folder_holding, open_queue
from assay.server.access import Approver, Viewer
from assay.server.pages.common import PAGE_SIZE, Number, PageNumber, Text, Texts, go_to, page, scratch_folder
from assay.server.site import CurrentSite, Site
from assay.server.summaries import regressed_in, summaries
from assay.store import audit_log as activity
from assay.suite import Suite

router = APIRouter()

_deciding = threading.Lock()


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
