"""Labels that a rubric was fitted to must not flatter its certificate."""

import pytest
from support.files import write_rows
from support.model_server import verdict

import assay
from assay.gate.stats.rates import rate_of


@pytest.fixture
def tunable(project):
    """Its judge sees subtle failures once the rubric says 'sharp'."""

    def respond(call):
        caught = ("bad", "subtle") if "sharp" in str(call.body) else ("bad",)
        return verdict("fail" if call.section("answer").strip() in caught else "pass")

    project.server.respond = respond
    project.suite()
    return project


def calibrate(project, gold=None):
    return assay.calibrate(project.folder, "j", gold or project.gold)


def miss_rate(calibration):
    return rate_of(calibration.certificate.measures.bad).value


def test_a_repaired_rubric_needs_new_labels(tunable, cli):
    tunable.label(bad=5, missed=35)
    assert calibrate(tunable).outcome == "refused"
    tunable.edit("assay.yaml", "is good", "is sharp")
    outcome = cli("calibrate", tunable.folder, "--judge", "j", "--gold", tunable.gold)
    assert outcome.code == 3
    assert all(words in outcome.out for words in ("35 earlier disagreements", "labels that you have not tuned on"))
    assert not tunable.certificate.exists()
    kinds = [("fine", "pass"), ("subtle", "fail")] * 40
    rows = [
        {"id": f"n{n}", "input": f"new {n}", "answer": answer, "label": label}
        for n, (answer, label) in enumerate(kinds)
    ]
    fresh = calibrate(tunable, write_rows(tunable.folder / "fresh.jsonl", rows))
    assert (fresh.outcome, fresh.tuned_on, miss_rate(fresh)) == ("qualified", 0, 0)


def test_a_small_edit_qualifies_again_with_the_error_it_had(tunable):
    tunable.label(bad=36, missed=4)
    assert miss_rate(calibrate(tunable)) == pytest.approx(4 / 40)
    tunable.edit("assay.yaml", "is good", "is sharp")
    edited = calibrate(tunable)
    assert (edited.outcome, edited.disagreements, edited.tuned_on) == ("qualified", [], 4)
    assert miss_rate(edited) == pytest.approx(4 / 40)


def test_a_rubric_is_not_charged_with_the_errors_of_a_later_one(tunable):
    tunable.label(bad=5, missed=35)
    for old, new, outcome in (
        ("good", "sharp", "qualified"),
        ("sharp", "dull", "refused"),
        ("dull", "sharp", "qualified"),
    ):
        tunable.edit("assay.yaml", f"is {old}", f"is {new}")
        assert calibrate(tunable).outcome == outcome


def test_false_alarms_that_were_put_back_do_not_raise_the_candidates_score(project):
    def respond(call):
        failing = ("bad",) if "sharp" in str(call.body) else ("bad", "terse")
        return verdict("fail" if call.section("answer").strip() in failing else "pass")

    project.server.respond = respond
    project.suite(["fine"] * 168 + ["bad"] * 32, metric={"min": 0.85})
    project.label(good=100, bad=60, extra=lambda n: {"answer": "terse"} if n < 15 else {})
    calibrate(project)
    project.edit("assay.yaml", "is good", "is sharp")
    assert calibrate(project).tuned_on == 15
    metric = assay.run(project.folder).report.metrics["m"]
    assert (metric.verdict, metric.value) == ("REVIEW", pytest.approx(0.84))
    # If the judge still fails 15% of good answers, the truth is 0.84 / 0.85.
    assert metric.low < 0.8 < 0.84 / 0.85 <= metric.high
