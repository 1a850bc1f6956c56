"""Calibrating, probing and measuring agreement from a notebook: rows in memory, and a judge that is a function."""

import asyncio
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from support.files import read_rows, write_rows
from support.model_server import verdict

import assay
from assay.labels.calibration.pages import calibration_page
from assay.records.messages import using_language

KINDS = [("Yes.", "pass")] * 20 + [("No idea.", "fail")] * 20 + [("Perhaps.", "fail")]
GOLD = [{"id": n, "input": f"q{n}", "answer": answer, "label": label} for n, (answer, label) in enumerate(KINDS)]
METRICS = {"helps": {"judge": "j", "min": 0.6}}
CASES = [{"input": f"new {n}"} for n in range(80)]


def ask(prompt):
    return verdict("fail" if "No idea" in prompt else "pass")


def judges(model=ask):
    return {"j": {"rubric": {"criterion": "The answer resolves the question."}, "model": model}}


SUITE = {"judges": judges()}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_rows_in_any_form_give_the_certificate_that_a_file_gives():
    pd.DataFrame(GOLD).to_csv("gold.csv", index=False)
    from_file = assay.calibrate(SUITE, "j", "gold.csv")
    judged = ["fail" if answer == "No idea." else "pass" for answer, _ in KINDS]
    assert from_file.agreement.kappa.value == pytest.approx(cohen_kappa_score([row["label"] for row in GOLD], judged))
    frame = pd.DataFrame(GOLD).sample(frac=1, random_state=0).set_index("id")
    for rows, columns in [
        (GOLD, None),
        (iter(GOLD), None),
        (frame.assign(label=frame.label == "pass"), None),
        (frame.rename(columns={"label": "Verdict"}), {"label": "Verdict"}),
    ]:
        found = assay.calibrate(SUITE, "j", rows, columns=columns)
        assert (found.outcome, found.certificate.gold) == ("qualified", from_file.certificate.gold)
        assert [row["answer"] for row in read_rows(found.disagreements_path)] == ["Perhaps."]


def test_a_function_gates_once_it_is_calibrated_and_until_it_changes():
    def gate(answer, model=ask):
        return assay.evaluate(CASES, [answer] * len(CASES), METRICS, judges=judges(model)).verdict

    async def notebook():
        assert gate("Yes.") == "REVIEW"
        assert assay.calibrate(SUITE, "j", GOLD).outcome == "qualified"
        assert (gate("Yes."), gate("No idea.")) == ("PASS", "BLOCK")
        assert gate("Yes.", lambda prompt: verdict("pass")) == "REVIEW"

    asyncio.run(notebook())


def test_rows_of_a_frozen_set_are_known_in_memory_too():
    assay.freeze_set(write_rows(Path("development.jsonl"), GOLD))
    found = assay.calibrate(SUITE, "j", pd.DataFrame(GOLD))
    assert (found.outcome, found.certificate_path) == ("refused", None)
    assert "41 of these groups are in the development set" in found.objections[0]
    with using_language("zh"):
        page = calibration_page(found)
    assert "开发集" in page.sentence
    assert not any(row[0].isascii() for row in page.sections[0].rows)


def test_probe_and_drift_take_a_data_frame():
    frame = pd.DataFrame(GOLD[15:25])
    effects = {effect.name: effect for effect in assay.probe(SUITE, "j", gold=frame).effects}
    assert (effects["length"].cases, effects["long_wrong"].cases, effects["length"].value) == (10, 5, 0)
    assert assay.drift(SUITE, "j", gold=frame).outcome == "recorded"
    again = assay.drift(SUITE, "j", gold=GOLD[15:25])
    assert (again.outcome, again.migration["fail"]) == ("stable", {"fail": 5, "pass": 0})


def test_agreement_leaves_out_a_data_frames_blanks():
    first, second = [1, 2, 3, 3, 2, 1, 2], [1, 2, 3, 2, 2, 2, None]
    found = assay.agreement(pd.DataFrame({"first": first, "second": second}), ["first", "second"])
    assert (found.labels, found.coverage.count) == (["1", "2", "3"], 6)
    assert found.kappa.value == pytest.approx(cohen_kappa_score(first[:6], second[:6]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: assay.calibrate(SUITE, ask, GOLD), "Give the judge's name"),
        (lambda: assay.probe(SUITE, judges()["j"]), "Give the judge's name"),
        (lambda: assay.drift(SUITE, "j", against=ask), "Give the judge's name"),
        (lambda: assay.calibrate(ask, "j", GOLD), "A suite is a path or a dict"),
        (lambda: assay.calibrate(SUITE, "k", GOLD), "Unknown judge 'k'"),
        (lambda: assay.calibrate(SUITE, "j", None), "Give a list of rows"),
        (lambda: assay.calibrate(SUITE, "j", ["pass"]), "gold, row 1: A row must be a dict"),
        (lambda: assay.calibrate(SUITE, "j", [GOLD[0], GOLD[1] | {"label": "so-so"}]), "gold, row 2: 'so-so' is not"),
        (lambda: assay.calibrate(SUITE, "j", GOLD, columns=["label"]), "'columns' must be a dict"),
        (lambda: assay.probe(SUITE, "j", gold=[]), "No row has a 'label'"),
        (lambda: assay.agreement(GOLD, "label"), "from 2 to 50 raters"),
        (lambda: assay.agreement(GOLD, None), "Give the name of each column"),
        (lambda: assay.agreement(GOLD, [["pass"], ["fail"]]), "Give the name of each column"),
        (lambda: assay.agreement(GOLD, ["label", "lable"]), "No row has a column 'lable'"),
        (lambda: assay.agreement(GOLD, ["label", "answer"], level="ordnal"), "'ordnal' is not a choice"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(assay.InputError, match=message):
        call()
