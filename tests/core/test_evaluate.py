"""Evaluating from Python: rows, functions and DataFrames in, and a run out."""

import asyncio
import dataclasses
import datetime
import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.files import write_rows

import assay

CASES = [{"id": name, "input": f"question {name}"} for name in ("b", "c", "a")]
ANSWERS = ["b [1]", "c", "a [2]"]
BY_ID = [{"id": case["id"], "answer": answer} for case, answer in zip(CASES, ANSWERS, strict=True)]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bot(question):
    return dict(zip("bca", ANSWERS, strict=True))[question[-1]]


async def async_bot(question):
    await asyncio.sleep(0)
    return bot(question)


def cites(case, prediction):
    if case.should_refuse:
        return assay.NOT_APPLICABLE
    return "[" in prediction.answer or assay.Score(False, reason="No citation.", label="uncited")


def scores(run):
    return {row["id"]: row["cites"] for row in run.rows()}


@dataclasses.dataclass
class Question:
    id: str
    question: str


@pytest.mark.parametrize(
    "cases",
    [
        CASES,
        [assay.Case(**case) for case in CASES],
        [Question(*case.values()) for case in CASES],
        pd.DataFrame(CASES),
        pd.DataFrame(CASES).set_index("id"),
    ],
)
def test_every_kind_of_cases_gives_the_same_results(cases, tmp_path):
    run = assay.evaluate(cases, ANSWERS, cites)
    assert scores(run) == {"a": 1, "b": 1, "c": 0}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "candidate",
    [
        bot,
        async_bot,
        {"python": bot, "timeout": 5},
        np.array(ANSWERS),
        BY_ID[::-1],
        [assay.Prediction(**row) for row in BY_ID],
        pd.DataFrame(BY_ID[::-1]),
        {row["id"]: row["answer"] for row in BY_ID[::-1]},
        pd.DataFrame(BY_ID[::-1]).set_index("id")["answer"],
    ],
)
def test_every_kind_of_answers_gives_the_same_results(candidate, tmp_path):
    assert scores(assay.evaluate(iter(CASES), candidate, [cites])) == {"a": 1, "b": 1, "c": 0}
    assert list(tmp_path.iterdir()) == []


def test_files_columns_and_earlier_runs_serve_too():
    cases, answers = write_rows(Path("cases.jsonl"), CASES), write_rows(Path("answers.jsonl"), BY_ID)
    first = assay.evaluate(cases, answers, cites)
    sheet = pd.DataFrame({"id": ["c", "a", "b"], "ask": ["question c", "question a", "question b"], "new": list("[[x")})
    run = assay.evaluate(sheet, {"column": "new"}, cites, baseline=first, columns={"input": "ask"})
    assert (run.metrics["cites"].change.fixed, run.metrics["cites"].change.regressed) == (["c"], ["b"])
    assert scores(assay.evaluate(["one", "two"], {"two": "[", "one": ""}, cites)) == {"one": 0, "two": 1}


def test_answers_stay_with_their_cases_in_any_order():
    chance = random.Random(0)
    for _ in range(5):
        frame = pd.DataFrame({"id": chance.sample(range(12), 12)}).assign(input=lambda rows: "q" + rows.id.astype(str))
        frame = frame.sample(frac=1, random_state=chance.randrange(99))
        for answers in (frame["input"].sort_values(), list(frame["input"])):
            run = assay.evaluate(frame, answers, {"same": lambda case, prediction: case.input == prediction.answer})
            assert run.metrics["same"].value == 1


def test_a_frame_with_blanks_and_numpy_cells():
    frame = pd.DataFrame(
        {
            "id": [1, None],
            "input": ["cut \ud83d", "second"],
            "should_refuse": pd.array([pd.NA, True]),
            "must_contain": [np.array(["x", "y"]), np.nan],
            "day": [datetime.datetime(2026, 3, 1), pd.NaT],
        },
        dtype=object,
    )
    one, two = assay.evaluate(frame, ["x", np.nan], [cites, "must_contain"]).rows()
    assert (one["id"], one["input"], one["day"]) == ("1", "cut \ufffd", "2026-03-01T00:00:00")
    assert (one["cites"], one["cites.reason"], one["cites.label"]) == (0, "No citation.", "uncited")
    assert (one["must_contain"], list(one["case.must_contain"])) == (0, ["x", "y"])
    assert (two["id"], two["answer"], two["cites"]) == ("second", None, None)


def test_a_verdict_a_table_and_a_folder_that_verifies():
    cases = [{"input": f"<b>{n}</b>", "category": "faq"} for n in range(60)]
    metrics = {"cites": {"check": cites, "min": 0.9}, "short": {"check": "max_length", "value": 50, "hard": True}}
    good = assay.evaluate(cases, lambda question: "[1]", metrics)
    run = assay.evaluate(cases, ["<img src=x>", "[1]"] * 30, metrics, baseline=good, slices=["category"], out="report")
    assert (good.verdict, run.verdict, run.metrics["cites"].value) == ("PASS", "BLOCK", 0.5)
    assert repr(run) == "<Run BLOCK: cites 50.0%, short 100.0%>"
    assert run.to_pandas().groupby("category")[["cites", "cites.baseline"]].mean().values.tolist() == [[0.5, 1]]
    assert "&lt;img src=x&gt;" in run._repr_html_() and "<img" not in run._repr_html_()
    assert assay.verify("report").verdict == "BLOCK"
    assert assay.evaluate(cases, "report", metrics).metrics["cites"].value == 0.5
    with pytest.raises(assay.AssayError, match="no folder"):
        _ = good.folder


def test_inside_a_running_loop():
    async def main():
        ours = asyncio.get_running_loop()

        async def bound(question):
            return "[" * (asyncio.get_running_loop() is ours)

        return assay.evaluate(CASES, async_bot, cites), await assay.evaluate_async(CASES, bound, cites)

    plain, awaited = asyncio.run(main())
    assert (scores(plain)["c"], awaited.metrics["cites"].value) == (0, 1)


def test_a_judge_is_asked_again_only_when_what_it_holds_changes():
    def judge_for(word):
        def ask(prompt):
            return json.dumps({"reason": "Looked.", "label": "pass" if word in prompt else "fail"})

        return {"j": {"rubric": {"criterion": "It is good."}, "model": ask}}

    runs = [
        assay.evaluate(CASES, bot, {"m": {"judge": "j"}}, judges=judge_for(word), out=out)
        for word, out in (("b [1]", None), ("b [1]", None), ("nowhere", "report"))
    ]
    assert [run.meta.calls.cached for run in runs] == [0, 3, 0]
    assert [[row["m"] for row in run.rows()] for run in runs] == [[0, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert assay.verify("report").ok


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cases": [CASES[0], 5]}, "cases, row 2: A row must be a dict"),
        ({"cases": [CASES[0], {"id": "x", "critical": "maybe"}]}, "cases, row 2: Column 'critical'"),
        ({"cases": [{"id": "x", "input": object()}]}, "cases, row 1: object is neither"),
        ({"cases": {"input": ["a"]}}, "Give a list of rows"),
        ({"cases": []}, "no cases"),
        ({"cases": None}, "no 'dataset'"),
        ({"candidate": ANSWERS[:2]}, "Answers: 2. Cases: 3."),
        ({"candidate": 5}, "candidate: Give a list of rows"),
        ({"candidate": lambda: ""}, "must take the input"),
        ({"candidate": [{"answer": one} for one in ANSWERS]}, "candidate, row 1: This row has no"),
        ({"metrics": {"m": lambda answer: True}}, "metrics.m: A check takes two arguments"),
        ({"metrics": {"m": {"check": cites, "minimum": 0.9}}}, "metrics.m.minimum: Unknown key"),
        ({"metrics": [cites, cites]}, "its own name"),
        ({"metrics": {"m": 5}}, "must be a mapping"),
        ({"judges": {"j": bot}}, "must be a mapping"),
        ({"candidate": "new_answer"}, "For a column of the cases"),
        ({"allow_uncertified": "no"}, "'allow_uncertified' cannot be str"),
        ({"baselin": bot}, "Did you mean 'baseline'"),
    ],
)
def test_wrong_arguments_get_a_clear_error(arguments, message):
    with pytest.raises(assay.InputError, match=message):
        assay.evaluate(**{"cases": CASES, "candidate": bot, "metrics": cites} | arguments)


def test_run_points_rows_to_evaluate():
    with pytest.raises(assay.InputError, match=r"use assay\.evaluate"):
        assay.run(CASES)


CONTAINS = {"m": {"check": "contains", "value": "ok", "hard": True}}


@pytest.mark.parametrize("cell", [{"priority": "Critical"}, {"tags": ["billing", "critical"]}, {"标签": "退款；关键"}])
def test_a_case_that_calls_itself_critical_is_not_passed_over(cell):
    with pytest.raises(assay.InputError, match="does not make it critical"):
        assay.evaluate([{"id": "a", **cell}], ["ok"], CONTAINS)
    assert assay.evaluate([{"id": "a", **cell}], ["ok"], CONTAINS, columns={"critical": ""}).verdict == "PASS"
    assert assay.evaluate([{"id": "a", "priority": "not critical"}], ["ok"], CONTAINS).verdict == "PASS"


def test_a_column_that_the_suite_names_is_no_misspelt_field():
    cases = [{"id": "a", "group": "VIP"}]
    assert assay.evaluate(cases, ["ok"], CONTAINS, slices=["group"]).verdict == "PASS"
    assert assay.evaluate(cases, ["ok"], {"m": CONTAINS["m"] | {"where": {"group": "VIP"}}}).verdict == "PASS"


def test_a_traditional_spelling_does_not_slip_past_a_filter():
    def run(other):
        cases = [{"id": "a", "d": "医疗"}, {"id": "b", "d": other}]
        return assay.evaluate(cases, ["ok", "no"], {"m": CONTAINS["m"] | {"where": {"d": "医疗"}}})

    assert run("法律").verdict == "PASS"
    with pytest.raises(assay.InputError, match="would be left out"):
        run("醫療")


@pytest.mark.parametrize("cell", [{"relevant": "{d1,d2}"}, {"contexts": "{d1}"}, {"must_contain": "{a,b}"}])
def test_a_postgres_array_is_not_read_as_one_item(cell):
    with pytest.raises(assay.InputError, match="one item or several"):
        assay.evaluate([{"id": "a", **cell}], ["ok"], CONTAINS)


def test_a_recorded_reply_does_not_pass_a_later_answer():
    replies = write_rows(Path("replies.jsonl"), [{"id": "a", "reply": '{"reason": "Fine.", "label": "pass"}'}])
    judges = {"j": {"rubric": {"criterion": "It is good."}, "model": {"recorded": replies}}}
    runs = [assay.evaluate([{"id": "a"}], [one], {"m": {"judge": "j"}}, judges=judges) for one in ("ok", "bad", "ok")]
    assert [run.rows()[0]["m.unknown"] for run in runs] == [None, "missing_reply", None]


async def awaited_not_stock(case, prediction):
    return prediction.answer != "I don't know."


@pytest.mark.parametrize(
    ("check", "unknown"),
    [
        (lambda case, prediction: prediction.answer != "I don't know.", 50),
        (lambda case, prediction: "sorry" not in (prediction.answer or ""), 50),
        (lambda case, prediction: "Fine" in prediction.answer, 50),
        (awaited_not_stock, 50),
        (lambda case, prediction: prediction.answer == "Fine." if case.id < "50" else True, 0),
        (lambda case, prediction: len(prediction.retrieved) == 1, 0),
    ],
)
def test_a_function_that_reads_a_missing_answer_never_passes_it(check, unknown):
    cases = [{"id": f"{n:02}", "input": f"question {n}"} for n in range(100)]
    rows = [{"id": f"{n:02}", "retrieved": ["d"], "answer": "Fine." if n < 50 else None} for n in range(100)]
    run = assay.evaluate(cases, rows, {"m": {"check": check, "min": 0.9}})
    assert run.verdict == ("REVIEW" if unknown else "PASS")
    assert run.metrics["m"].unknown_causes == ({"missing_prediction": 50} if unknown else {})


def test_the_failures_can_be_run_again_and_get_no_advice_on_floors():
    cases = [{"id": str(n), "input": str(n)} for n in range(40)]
    metrics = {"m": {"check": "equals", "value": "yes"}}
    assay.evaluate(cases, lambda question: "no" if len(question) == 1 else "yes", metrics, out="report")
    again = assay.evaluate(cases, lambda question: "yes", metrics, out="report", failed=True)
    assert (again.metrics["m"].cases, [reason.code for reason in again.report.reasons]) == (10, ["partial_run"])
    with pytest.raises(assay.InputError, match="Name one with 'out'"):
        assay.evaluate(cases, str, metrics, failed=True)
    with pytest.raises(assay.InputError, match=r"to assay\.evaluate"):
        assay.run({"dataset": cases, "candidate": lambda question: "yes", "metrics": metrics}, candidate=["yes"])
