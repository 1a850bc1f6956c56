"""The pages about several runs: their list, their trends, and the comparison of two."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response

from assay.files.paths import shell_word
from assay.labels.review.queue import follow_corrections
from assay.records.messages import t
from assay.records.report import Verdict
from assay.runs.verification.release import manifest_differences
from assay.server.outlines import compare_runs
from assay.server.pages.common import PAGE_SIZE, PageNumber, go_to, page
from assay.server.site import CurrentSite, Site, Viewer
from assay.server.summaries import summaries
from assay.server.trends import PastRun, trends
from assay.store.reviews import find_run, list_runs, newest_report
from assay.store.runs import first_report, previous_run, search_runs, suite_history, suite_names

router = APIRouter()

_RUNS_IN_A_TREND = 60
_RUNS_TO_CHOOSE_FROM = 300
_Name = Annotated[str, Query(max_length=1000, pattern=r"^[^\x00]*$")]


def _way_to_a_first_run(site: Site) -> tuple[str, str]:
    """Return what an empty list of runs says, and the command that goes with it, for this kind of server."""
    if site.takes_submissions:
        return t("No runs yet. A run appears here when your CI job submits its predictions with:"), "assay submit"
    if site.startup_token is None:
        return t("No runs yet. A run appears here once it is made with this server's store. Ask whoever runs it."), ""
    if not site.suites:
        return t(
            "No runs yet, and no suite. Write one with this command, run it, and start the server again:"
        ), "assay init"
    suite = next(iter(site.suites.values()))
    return t("No runs yet. Each run of this command appears here:"), f"assay run {shell_word(suite)}"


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
        first_step=_way_to_a_first_run(site),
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
        PastRun(run_id, times[run_id], report)
        for run_id, report in zip(times, summaries(site.store, list(times)), strict=True)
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


@router.get("/compare")
def comparison(request: Request, site: CurrentSite, _user: Viewer, old: _Name = "", new: _Name = "") -> Response:
    """Show what changed between two runs, from the earlier to the later. By default, those are the last two."""
    store = site.store
    choices = search_runs(store, limit=_RUNS_TO_CHOOSE_FROM)
    if not (old and new):
        new = new or old or (suite_history(store, choices[0].suite, 1)[0][0] if choices else "")
        if earlier := new and previous_run(store, find_run(store, new).id):
            return go_to("/compare?" + urlencode({"old": earlier, "new": new}))
        return page(request, "compare.html", choices=choices, ids=["", new], runs=[])
    # A review makes a later report, but of the same candidate, so it is the first reports that set the order.
    found = [(first_report(store, run.id), run) for run in (find_run(store, old), find_run(store, new))]
    found.sort(key=lambda each: (each[0].number, each[1].number))
    ids = [run.id for _, run in found]
    reports = summaries(store, ids)
    listed = {choice.id for choice in choices}
    return page(
        request,
        "compare.html",
        choices=[*choices, *(row for one in set(ids) - listed for row in search_runs(store, text=one, limit=1))],
        ids=ids,
        runs=[PastRun(run.id, first.created_at, report) for (first, run), report in zip(found, reports, strict=True)],
        newest=[newest_report(store, run_id) for run_id in ids],
        pair=compare_runs(store, *ids),
        differences=manifest_differences(*(report.manifest for report in reports)),
    )
