"""From REVIEW or a wrong BLOCK to a new report."""

import io
import json
import zipfile

import pytest
from support.files import write_rows, write_suite
from support.flags import under_the_first_rules
from support.web import answer_path, answers_on, judged_suite, numbered, sign_in

import assay
from assay.labels.calibration.calibrating import calibrate
from assay.runs.verification.verifying import verify

OF_0_2_0 = {"judge_all": True, "amend": under_the_first_rules}


def open_queue(person, run):
    return person.post(f"/runs/{run.meta.run_id}/queue").raise_for_status().url.path


def decide(person, run):
    """The new run's report, its meta data and its review."""
    path = person.post(f"/runs/{run.meta.run_id}/decide").raise_for_status().url.path
    folder = zipfile.ZipFile(io.BytesIO(person.get(f"{path}/folder").content))
    return [json.loads(folder.read(name)) for name in ("report.json", "run_meta.json", "review.json")]


def certify(folder):
    """On 40 labels, of which the judge gets four wrong, so that its error is known only loosely."""
    answers = numbered(fine=20, bad=16, sly=4)
    rows = [
        {"id": f"g{n}", "input": f"question {n}", "answer": text, "label": "pass" if n < 20 else "fail"}
        for n, text in enumerate(answers)
    ]
    assert calibrate(folder, "j", write_rows(folder / "gold.jsonl", rows)).outcome == "qualified"
    return folder


@pytest.fixture
def boss(tmp_path, open_app):
    return lambda *store: sign_in(open_app(*store), "boss", "approver")


def test_the_queue_holds_only_the_unknowns_critical_first_and_leads_to_a_pass(tmp_path, boss, location):
    cases = [{}] * 39 + [{"critical": True}]
    run = assay.run(
        judged_suite(tmp_path, numbered(fine=35, odd=5), cases=cases), allow_uncertified=True, store=location
    )
    person = boss(location)
    task = open_queue(person, run)
    page = person.get(f"{task}/label")
    assert (run.verdict, answers_on(page)) == ("REVIEW", ["odd 4"])
    assert "Left for you: at most 5" in page.text
    assert "JUDGE-SAYS" not in page.text
    page = person.post(answer_path(page), label="pass")
    assert "Left for you: at most 4" in page.text
    assert "JUDGE-SAYS" in page.text
    # Two more answers bring the coverage to 95%, and the queue stops there.
    assert [answer[:3] for [answer] in person.work(task)] == ["odd"] * 2
    report, meta, review = decide(person, run)
    good = report["metrics"]["good"]
    assert (report["verdict"], meta["reviews"]) == ("PASS", run.meta.run_id)
    assert (good["coverage"], good["judge_coverage"], good["reviewed"], good["audited"]) == (0.95, 35 / 40, 3, 0)
    assert not any("sampling_probability" in ruling for ruling in review["rulings"])
    assert json.loads((run.folder / "report.json").read_text()) == report
    assert verify(run.folder).exit_code == 0
    assert meta["run_id"] in person.get(f"/runs/{run.meta.run_id}").text
    assert person.post(f"/runs/{run.meta.run_id}/decide").status_code == 400


def test_a_confirmed_failure_blocks_and_joins_the_next_calibration_set(tmp_path, boss):
    suite = judged_suite(tmp_path, ["odd sly", *numbered(fine=39)], cases=[{"critical": True}] + [{}] * 39)
    run, person = assay.run(suite, allow_uncertified=True), boss()
    person.work(open_queue(person, run))
    assert decide(person, run)[0]["verdict"] == "BLOCK"
    row = person.get("/judges/gold", suite="test", judge="j").json()
    assert (row["answer"], row["label"], row["chosen"], "sampling_probability" in row) == (
        "odd sly",
        "fail",
        True,
        False,
    )


def test_a_wrong_block_by_a_judge_is_corrected(tmp_path, boss):
    suite = judged_suite(tmp_path, ["harsh", *numbered(fine=39)], cases=[{"critical": True}] + [{}] * 39)
    run, person = assay.run(suite, allow_uncertified=True), boss()
    assert (run.verdict, person.work(open_queue(person, run))) == ("BLOCK", [["harsh"]])
    assert decide(person, run)[0]["verdict"] == "PASS"


def test_a_hard_rule_or_a_missing_answer_is_nobodys_to_label(tmp_path, boss):
    run = assay.run(judged_suite(tmp_path, ["CANARY", None, *numbered(fine=30)]), allow_uncertified=True)
    page = boss().post(f"/runs/{run.meta.run_id}/queue")
    assert (page.url.path, "/queue" in page.text) == (f"/runs/{run.meta.run_id}", False)


def test_a_run_of_0_2_0_keeps_its_one_audit_that_counts_only_when_whole(tmp_path, boss):
    run = assay.run(certify(judged_suite(tmp_path, numbered(fine=360, bad=40), metric={"min": 0.81})), **OF_0_2_0)
    assert (run.verdict, run.report.metrics["good"].correction) == ("REVIEW", "certificate")
    person = boss()
    task = open_queue(person, run)
    shown = person.work(task, most=32)
    person.post(f"/runs/{run.meta.run_id}/decide")
    assert json.loads((run.folder / "report.json").read_text())["metrics"]["good"]["audited"] == 0
    again = assay.run(tmp_path, commit="another", **OF_0_2_0)
    assert open_queue(person, run) == open_queue(person, again) == task
    shown += person.hand_in(task)
    report, _, review = decide(person, again)
    failing = sum("bad" in answer for [answer] in shown)
    assert failing == round(0.1 * len(shown))
    assert (report["verdict"], report["metrics"]["good"]["correction"]) == ("PASS", "audit")
    assert sum(1 / ruling["sampling_probability"] for ruling in review["rulings"]) == pytest.approx(400)


def test_an_audit_that_people_could_not_decide_is_neither_used_nor_drawn_again(tmp_path, boss):
    run = assay.run(certify(judged_suite(tmp_path, numbered(fine=360, bad=40), metric={"min": 0.81})), **OF_0_2_0)
    person = boss()
    task = open_queue(person, run)
    person.hand_in(
        task, lambda answer: "fail" if "bad" in answer else "insufficient_evidence" if answer[-1] in "123" else "pass"
    )
    report = decide(person, run)[0]
    assert (report["verdict"], report["metrics"]["good"]["audited"]) == ("REVIEW", 0)
    assert open_queue(person, run).startswith("/runs/")


def test_a_policy_can_demand_an_explanation_of_each_regression(tmp_path, boss):
    metrics = {"ok": {"check": "not_contains", "value": "bad", "min": 0.5}}
    run = assay.run(
        write_suite(tmp_path, metrics, numbered(bad=2, fine=38), numbered(old=40), explain_regressions=True)
    )
    person, path = boss(), f"/runs/{run.meta.run_id}"
    assert run.verdict == "REVIEW"
    assert "old 1" in person.get(f"{path}/regressions").text
    assert person.post(f"{path}/explanations", case="q0009", text="Not one.").status_code == 400
    for case, verdict in (("q0000", "REVIEW"), ("q0001", "PASS")):
        person.post(f"{path}/explanations", case=case, text="The old answer was out of date.")
        report, _, review = decide(person, run)
        assert report["verdict"] == verdict
    assert [(each["id"], each["person"]) for each in review["explanations"]] == [("q0000", "boss"), ("q0001", "boss")]


def test_a_queue_shrinks_once_its_judge_has_qualified(tmp_path, boss):
    run, person = assay.run(judged_suite(tmp_path, numbered(fine=56, odd=4), metric={"min": 0.5})), boss()
    everything = open_queue(person, run)
    assert "Left for you: at most 60" in person.get(f"{everything}/label").text
    certify(tmp_path)
    assert [answer[:3] for [answer] in person.work(open_queue(person, run))] == ["odd"]
    assert decide(person, run)[0]["verdict"] == "PASS"
