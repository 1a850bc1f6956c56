"""A run's short forms and advice say what happened, and what would change it."""

import json

import pytest

import assay

CASES = [{"id": f"q{n}", "input": f"When does parcel {n} come?"} for n in range(40)]
PASSAGES = [{"id": "post", "text": "Parcels take five days."}]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def answers(bad=0, errors=0, count=40):
    rows = [{"id": f"q{n}", "answer": "Tomorrow!" if n < bad else "Five.", "retrieved": PASSAGES} for n in range(count)]
    return [*rows[: count - errors], *({"id": row["id"], "error": "timed out"} for row in rows[count - errors :])]


def judges(**failing):
    def ask(prompt):
        return json.dumps({"reason": "Read.", **({"label": 0, **failing} if "Tomorrow!" in prompt else {"label": 3})})

    return {"g": {"rubric": "groundedness", "model": ask}}


def gold(count):
    rows = answers(bad=count // 2, count=count)
    return [
        {**row, "input": f"Where is box {row['id']}?", "label": "pass" if row["answer"] == "Five." else "fail"}
        for row in rows
    ]


def on_time(case, prediction):
    return prediction.answer == "Five."


@pytest.mark.parametrize(
    ("fields", "flaw"),
    [
        ({}, "has no 'rule', which must be one of G-01, G-02"),
        ({"rule": "G-99"}, "'rule' is not one of G-01"),
        ({"rule": "G-01", "evidence_id": "mail"}, "'evidence_id' names nothing"),
        ({"rule": "G-01", "quote": "Boxes never arrive"}, "'quote' is not in the evidence"),
    ],
)
def test_a_flawed_citation_is_named_in_the_result_the_advice_and_the_short_form(fields, flaw):
    metrics = {"g": {"judge": "g", "min": 0.5}}
    run = assay.evaluate(CASES, answers(bad=8), metrics, judges=judges(**fields), allow_uncertified=True)
    assert flaw in run.rows()[0]["g.reason"] and run.rows()[0]["g.reason"].endswith("Read.")
    assert "must name one of the rubric's rules in 'rule'" in run.report.reasons[0].next_step
    assert repr(run) == "<Run REVIEW: g 100.0% (8 unknown)>"


def test_calibration_says_what_the_replies_lacked():
    found = assay.calibrate({"judges": judges()}, "g", gold(30))
    for text in (repr(found), found.report_path.read_text()):
        assert "Replies that could not be used: 15" in text and "fix this before you label more" in text
    assert "has no 'rule'" in repr(found)


@pytest.mark.parametrize(("weights", "value"), [("group", 30 / 31), ("case", 0.75)])
def test_each_table_says_when_groups_move_a_value_from_the_mean_of_the_cases(weights, value):
    cases = [case | {"group_id": f"g{max(n, 9)}"} for n, case in enumerate(CASES)]
    run = assay.evaluate(cases, answers(bad=10), [on_time], weights=weights, out="out")
    assert run.metrics["on_time"].value == pytest.approx(value)
    files = [(run.folder / name).read_text() for name in ("summary.md", "report.html")]
    for text in (*files, run._repr_html_(), str(run.page().sections)):
        assert ("Each group weighs the same" in text) == (weights == "group")
    assert run.outline.weighing.endswith("on_time 75.0%.") == (weights == "group")


def test_coverage_just_short_of_the_need_is_not_rounded_up_to_it():
    cases = [{"id": f"q{n}", "input": f"Parcel {n}?"} for n in range(139)]
    run = assay.evaluate(cases, answers(errors=7, count=139), {"m": {"check": on_time, "min": 0.5}})
    assert run.report.reasons[0].message == "m is known for 94.9% of its cases, and needs 95.0%."


def test_the_way_past_baseline_errors_is_told_once_and_never_for_a_floor():
    metrics = {name: {"check": on_time, "min": 0.85, "max_drop": 0.1} for name in "ab"}
    run = assay.evaluate(CASES, answers(bad=3), metrics, baseline=answers(errors=4))
    steps = [reason.next_step for reason in run.report.reasons]
    assert ["baseline gave an error: 4" in step for step in steps] == [False, True, False, True]
    assert ['{"answered": True}' in step for step in steps] == [False, True, False, False]
    assert run._repr_html_().count("compare only the cases that it answered") == 1
    assert " ".join(run.outline.faults[0].steps).count("baseline gave an error") == 1


def test_a_worse_version_is_not_offered_labels_as_the_way_to_a_verdict():
    judge = judges(rule="G-01")
    assert assay.calibrate({"judges": judge}, "g", gold(160)).outcome == "qualified"
    run = assay.evaluate(CASES, answers(bad=9), {"g": {"judge": "g", "min": 0.8}}, judges=judge)
    step = run.report.reasons[0].next_step
    assert step.startswith("The estimate itself misses") and "only if the judge's flags are wrong" in step
    assert "Calibrating on more labels" not in step


def test_the_count_of_answers_to_label_allows_for_repeats():
    cases = [case | {"input": "When?"} for case in CASES]
    run = assay.evaluate(
        cases, answers(), {"g": {"judge": "g", "min": 0.9, "basis": "observed"}}, judges=judges(), out="o"
    )
    assert "up to about 40, and fewer where answers repeat" in run.report.reasons[0].next_step
    assert assay.export_review(run, "sheet.csv") == 1


def test_a_plan_prints_as_its_table():
    text = repr(assay.plan(assay.evaluate(CASES, answers(), {"m": {"check": on_time, "min": 0.9}})))
    assert text.startswith("Plan for") and "Chance of PASS" in text and "min: 0.9" in text and "Sizing(" not in text
