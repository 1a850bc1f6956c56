"""What a user's own check may return, and that saying "not applicable" never earns a PASS."""

import asyncio

import msgspec
import pytest
from support.files import results_of, write_suite

import assay
from assay.records.messages import using_language
from assay.records.phrases import Phrase
from assay.records.results import Result

SOURCE = """
import asyncio, sys
from assay.checks import NOT_APPLICABLE, Score

def plain(case, prediction):
    return {
        "good": True, "bad": Score(False, reason="No {citation}.", label="uncited"), "half": Score(0.5),
        "skip": NOT_APPLICABLE, "none": None, "unsure": Score(None, reason="Unsure."), "big": Score(7),
    }[prediction.answer]

async def waiting(case, prediction):
    if prediction.answer == "exit":
        sys.exit(0)
    await asyncio.sleep(60 if prediction.answer == "hang" else 0)
    return plain(case, prediction)

def wrapped(case, prediction):
    return waiting(case, prediction)

meeting = asyncio.Barrier(4)

async def together(case, prediction):
    await meeting.wait()
    return True
"""


def run(folder, answers, baseline=None, cases=None, function="plain", others=None, **limits):
    (folder / "own.py").write_text(SOURCE)
    metric = {"check": "python", "function": f"own.py:{function}", "basis": "observed", "min": 0.5} | limits
    return assay.run(write_suite(folder, {"m": metric} | (others or {}), answers, baseline, cases))


def outcomes(finished, metric="m", side="candidate"):
    return [one and one.get("unknown", one.get("score")) for one in results_of(finished, metric, side)]


@pytest.mark.parametrize("function", ["plain", "waiting", "wrapped"])
def test_each_kind_of_value(tmp_path, function):
    finished = run(tmp_path, ["good", "bad", "half", "skip", "none", "unsure", "big", "?"], function=function)
    assert outcomes(finished) == [1, 0, 0.5, None, *["invalid_score"] * 3, "check_error"]
    results = results_of(finished, "m")
    assert results[1] == {"score": 0, "detail": "No {citation}.", "label": "uncited"}
    assert "Unsure." in results[5]["detail"]


def test_async_checks_overlap_on_one_loop_in_every_run(tmp_path):
    for _ in range(2):
        assert outcomes(run(tmp_path, ["a"] * 8, function="together", timeout=20)) == [1] * 8


def test_an_async_check_that_hangs_or_exits_is_unknown(tmp_path):
    assert outcomes(run(tmp_path, ["hang", "exit"], function="waiting", timeout=0.05)) == ["check_error"] * 2


def test_a_case_that_does_not_apply_is_counted_and_the_run_verifies(tmp_path, cli):
    later = {"later": {"check": "min_length", "value": 1, "after": ["m"]}}
    finished = run(tmp_path, ["good", "skip"], ["good", "skip"], others=later)
    metric = finished.report.metrics["m"]
    assert (finished.verdict, metric.cases, metric.not_applicable) == ("PASS", 1, 1)
    assert outcomes(finished, "later") == [1, 1]
    assert cli("verify", finished.folder).code == 0


@pytest.mark.parametrize(
    "given",
    [
        {"answers": ["skip", "skip"]},
        {"answers": ["skip", "skip"], "hard": True},
        {"answers": ["good", "skip"], "cases": [{}, {"critical": True}]},
        {"answers": ["good", "skip"], "baseline": ["good", "good"], "max_drop": 0.1},
        {"answers": ["good", "bad"], "baseline": ["good", "skip"], "max_drop": 0.1},
        {
            "answers": ["good", "skip"],
            "cases": [{"category": "a"}, {"category": "b"}],
            "slices": {"category": {"b": {"min": 0.9}}},
        },
    ],
)
def test_what_goes_unchecked_is_held_for_review(tmp_path, cli, given):
    finished = run(tmp_path, **given)
    assert finished.verdict == "REVIEW"
    assert "not_applicable" in finished.report.metrics["m"].unknown_causes
    assert cli("verify", finished.folder).code == 0


def test_another_metric_may_cover_a_critical_case(tmp_path):
    other = {"other": {"check": "min_length", "value": 1, "hard": True}}
    assert run(tmp_path, ["good", "skip"], cases=[{}, {"critical": True}], others=other).verdict == "PASS"


@pytest.mark.parametrize(
    ("check", "answer", "english"),
    [
        ({"check": "contains", "value": "{x}"}, "no", "missing: {x}"),
        ({"check": "refusal"}, " ", "the answer is empty"),
        ({"check": "no_forbidden_tools", "tools": ["a"]}, {"tool_calls": [7]}, "'7' is not a tool call"),
    ],
)
def test_a_result_made_in_chinese_can_be_read_in_english(tmp_path, check, answer, english):
    with using_language("zh"):
        stored = results_of(assay.run(write_suite(tmp_path, {"m": check | {"hard": True}}, [answer])), "m")[0]
    assert not stored["detail"].isascii()
    assert str(msgspec.convert(stored, Result).why).startswith(english)


def test_a_stored_phrase_reaches_no_attribute_and_cannot_grow():
    assert str(Phrase("{a.__class__} {a[0]} {a:>9} {b} {a}", {"a": "{b}"})) == "{a.__class__} {a[0]} {a:>9} {b} {b}"
    nested = "x"
    for _ in range(30):
        nested = Phrase("{a}" * 10, {"a": nested})
    assert len(str(nested)) < 1000


def test_measurements_beside_a_tool_call_are_not_its_arguments(tmp_path):
    notes = [{"latency_ms": 3}, {"duration": 0.2, "status": "succeeded"}, {"startedAt": "9:00", "is_error": False}]
    answers = [{"tool_calls": [{"name": "book"} | note]} for note in [*notes, {"is_error": True}, {"order_id": 1}]]
    metrics = {"m": {"check": "tool_calls"}}
    finished = assay.run(write_suite(tmp_path, metrics, answers, cases=[{"expected_tool": "book"}] * 5))
    assert outcomes(finished) == [1, 1, 1, "check_error", "check_error"]
    with pytest.raises(assay.InputError, match="'duration'"):
        assay.run(
            write_suite(tmp_path, metrics, answers[:1], cases=[{"expected_tool": {"name": "book", "duration": 5}}])
        )


def test_a_trailing_minus_is_part_of_an_exact_match(tmp_path):
    pairs = [("O-", "O"), ("A", "A-"), ("O-型", "O型"), ("O−", "o-."), ("F-16", "F 16"), ("well-known", "well known")]
    cases = [{"ground_truth": truth} for _, truth in pairs]
    suite = write_suite(tmp_path, {"m": {"check": "exact_match"}}, [answer for answer, _ in pairs], cases=cases)
    assert outcomes(assay.run(suite)) == [0, 0, 0, 1, 1, 1]


def test_an_async_check_in_memory_works_inside_a_running_loop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def cites(case, prediction):
        await asyncio.sleep(0)
        return assay.NOT_APPLICABLE if case.should_refuse else assay.Score("[" in prediction.answer)

    async def notebook():
        cases = [{"input": "a [1]"}, {"input": "b"}, {"input": "c", "should_refuse": True}]
        return assay.evaluate(cases, lambda question: question, {"cites": {"check": cites, "min": 0.1}})

    metric = asyncio.run(notebook()).metrics["cites"]
    assert (metric.value, metric.cases, metric.not_applicable) == (0.5, 2, 1)
