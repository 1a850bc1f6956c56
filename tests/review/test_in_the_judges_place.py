"""People label a run whose judge has no certificate."""

import pytest
from msgspec import structs
from support.sheets import fill, read_sheet, save_sheet
from support.web import judged_suite, numbered

import assay
from assay.labels.review import plan

NEW, OLD = numbered(fine=38, harsh=2), numbered(good=30, bad=10)


def sheet_for(run, tmp_path):
    assay.export_review(run.folder, tmp_path / "sheet.csv")
    return tmp_path / "sheet.csv"


def answers_on(sheet):
    return sorted(row["answer"] for row in read_sheet(sheet))


def test_a_floor_needs_only_the_candidates_answers_and_no_change_is_then_shown(tmp_path):
    run = assay.run(judged_suite(tmp_path, NEW, OLD))
    sheet = sheet_for(run, tmp_path)
    assert (answers_on(sheet), run.metrics["good"].to_read) == (sorted(NEW), 40)
    assert run.report.reasons[0].next_step.startswith("People can decide this run")

    all_but_one = save_sheet(tmp_path / "li.csv", read_sheet(fill(sheet, "li"))[1:])
    partly = assay.import_review(run.folder, [all_but_one])
    assert (partly.run.verdict, partly.run.metrics["good"].to_read, partly.remaining) == ("REVIEW", 1, 1)

    done = assay.import_review(run.folder, [fill(sheet, "li")]).run
    assert (done.verdict, done.metrics["good"].value, done.metrics["good"].change) == ("PASS", 1, None)
    assert done.report.conclusion == "Every threshold is met."
    assert "baseline_not_labelled" in [notice.code for notice in done.report.notices]
    assert {row["good.baseline"] for row in done.rows()} == {None}
    assert not any(case.status == "fixed" for case in done.cases)
    assert assay.verify(done.folder).ok


@pytest.mark.parametrize(
    ("metric", "keys"), [({"min": 0.7, "max_drop": 0.1}, {}), ({"min": 0.7}, {"explain_regressions": True})]
)
def test_a_verdict_that_compares_waits_for_the_baselines_answers(tmp_path, metric, keys):
    run = assay.run(judged_suite(tmp_path, NEW, [*NEW[:5], *OLD[5:]], metric, **keys))
    rows = read_sheet(fill(sheet_for(run, tmp_path), "li"))
    assert len(rows) == run.metrics["good"].to_read == 75
    ours = save_sheet(tmp_path / "li.csv", [row for row in rows if row["answer"] in NEW])
    assert assay.import_review(run.folder, [ours]).run.verdict == "REVIEW"
    rest = sheet_for(run, tmp_path)
    assert answers_on(rest) == sorted(OLD[5:])
    assert assay.import_review(run.folder, [fill(rest, "li")]).run.metrics["good"].change.value == 0.25


def test_a_run_above_the_size_of_a_sheet_is_labelled_in_rounds(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "MAX_ITEMS", 350)
    run = assay.run(judged_suite(tmp_path, numbered(fine=401)))
    step = run.report.reasons[0].next_step
    assert 0 <= step.index("assay calibrate") < step.index("assay review export")
    assert assay.review_outlook(run.folder).most == 401
    rounds = [assay.import_review(run.folder, [fill(sheet_for(run, tmp_path), "li")]) for _ in range(2)]
    assert [(each.run.verdict, each.remaining) for each in rounds] == [("REVIEW", 51), ("PASS", 0)]


def test_labels_are_not_suggested_where_faultless_answers_could_not_pass(tmp_path):
    run = assay.run(judged_suite(tmp_path, numbered(fine=3), metric={"min": 0.9}))
    assert "review export" not in run.report.reasons[0].next_step


def test_a_run_of_the_second_edition_still_needs_both_sides(tmp_path):
    def under_the_second_rules(record):
        record.policy = structs.replace(record.policy, edition=2)

    run = assay.run(judged_suite(tmp_path, NEW, OLD), amend=under_the_second_rules)
    rows = read_sheet(fill(sheet_for(run, tmp_path), "li"))
    ours = save_sheet(tmp_path / "li.csv", [row for row in rows if row["answer"] in NEW])
    partly = assay.import_review(run.folder, [ours])
    assert (partly.run.verdict, partly.run.metrics["good"].to_read, partly.remaining) == ("REVIEW", 0, 40)
