"""Labels that two commits share, as the app shows them."""

import re

import pytest
from support.sheets import fill
from support.web import judged_suite, numbered, sign_in

import assay
from assay.store.reviews import find_run, newest_report

pytestmark = pytest.mark.tier2


def test_two_commits_are_both_decided_and_both_follow_a_dispute(tmp_path, open_app):
    suite = judged_suite(tmp_path, ["odd", *numbered(fine=39)], cases=[{"critical": True}] + [{}] * 39)
    runs = [assay.run(suite, allow_uncertified=True, commit=commit * 40).meta.run_id for commit in "ab"]
    app = open_app()
    store, ann, bo, cy = app.state.site.store, *(sign_in(app, name, "admin") for name in ("ann", "bo", "cy"))
    pages = [ann.post(f"/runs/{run}/queue") for run in runs]
    task = pages[0].url.path

    def verdicts():
        ann.get("/runs").raise_for_status()
        return [find_run(store, newest_report(store, run)).verdict for run in runs]

    ann.work(task)
    button = re.search(r'action="(/runs/[\w-]+/decide)"', ann.get(str(pages[0].url)).text)[1]
    assert ann.post(button).url.path == f"/runs/{newest_report(store, runs[0])}"
    assert verdicts() == ["PASS", "PASS"]
    assay.export_review(suite / "assay-report", sheet := tmp_path / "sheet.csv", labelled=True)
    assay.import_review(suite / "assay-report", [fill(sheet, "bo", lambda answer: "fail")])
    assert verdicts() == ["REVIEW", "REVIEW"]
    assert bo.work(bo.post(f"/runs/{runs[0]}/queue").url.path) == []
    assert cy.work(task, lambda answer: "fail", "arbitrate", rule="R-1", reason="It is wrong.") == [["odd"]]
    assert verdicts() == ["BLOCK", "BLOCK"]
