"""The pages about several runs: their list and their trends."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response

from assay.labels.review.queue import follow_corrections
from assay.records.report import Verdict
from assay.server.pages.common import PAGE_SIZE, PageNumber, page
from assay.server.site import CurrentSite, Viewer
from assay.server.summaries import summaries
from assay.server.trends import PastRun, trends
from assay.store.reviews import list_runs
from assay.store.runs import search_runs, suite_history, suite_names

router = APIRouter()

_RUNS_IN_A_TREND = 60
_Name = Annotated[str, Query(max_length=1000, pattern=r"^[^\x00]*$")]


@router.get("/runs")
def run_list(
    request: Request, site: CurrentSite, _user: Viewer, suite: _Name = "", verdict: Verdict | Literal[""] = "",
    text: _Name = "", current: bool = False, number: PageNumber = 1,
) -> Response:  # fmt: skip
    """List the reports that match, after those that rest on a corrected label have been decided again."""
    follow_corrections(site.store, site.readable)
    found = search_runs(
        site.store,
        suite=suite,
        verdict=verdict,
        text=text.strip(),
        current=current,
        limit=PAGE_SIZE + 1,
        offset=(number - 1) * PAGE_SIZE,
    )
    shown, filters = found[:PAGE_SIZE], {"suite": suite, "verdict": verdict, "text": text, "current": current}
    return page(
        request,
        "runs.html",
        rows=list(zip(shown, summaries(site.store, [run.id for run in shown]), strict=True)),
        suites=suite_names(site.store),
        filters=filters,
        query=urlencode({name: value for name, value in filters.items() if value}),
        number=number,
        more=len(found) > PAGE_SIZE,
    )


@router.get("/trends")
def trend_page(
    request: Request, site: CurrentSite, _user: Viewer, suite: _Name = "", profile: str | None = None
) -> Response:
    """Chart each metric over a suite's recent runs. Each profile has cases of its own, so it has its own charts."""
    follow_corrections(site.store, site.readable)
    suite = suite or next((run.suite for run in list_runs(site.store, None, 1)), "")
    times = dict(suite_history(site.store, suite, _RUNS_IN_A_TREND))
    recent = [
        PastRun(run_id, times[run_id], summary.report)
        for run_id, summary in zip(times, summaries(site.store, list(times)), strict=True)
    ]
    profiles = list(dict.fromkeys(run.report.manifest.profile or "" for run in recent))
    profile = profile if profile in profiles else next(iter(profiles), "")
    history = [run for run in reversed(recent) if (run.report.manifest.profile or "") == profile]
    return page(
        request,
        "trends.html",
        suite=suite,
        suites=suite_names(site.store),
        profile=profile,
        profiles=sorted(profiles),
        trends=trends(history),
    )
