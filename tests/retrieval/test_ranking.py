"""Ranking metrics against trec_eval's own expected values, and against its code on random rankings."""

from collections import defaultdict

import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from support.files import SHARED_DATA, needs_shared_data, results_of, write_suite

import assay
from assay.checks.registry import find_check
from assay.records.rows import Case, Passage, Prediction

CUTOFFS = (5, 10, 15, 20, 30, 100, 200, 500, 1000)


def trec_metrics(cutoffs, **level):
    metrics = {
        "map": {"check": "average_precision", **level},
        "recip_rank": {"check": "mrr", **level},
        "ndcg": {"check": "ndcg"},
        **{f"success_{k}": {"check": "hit_rate", "k": k, **level} for k in (1, 5, 10)},
    }
    for k in cutoffs:
        metrics[f"P_{k}"] = {"check": "precision", "k": k, **level}
        metrics[f"recall_{k}"] = {"check": "recall", "k": k, **level}
        metrics[f"map_cut_{k}"] = {"check": "average_precision", "k": k, **level}
        metrics[f"ndcg_cut_{k}"] = {"check": "ndcg", "k": k}
    return metrics


def fields(name):
    return [line.split() for line in (SHARED_DATA / "trec_eval" / f"{name}.txt").read_text().splitlines()]


@needs_shared_data
@pytest.mark.parametrize(
    ("expected", "qrels", "run", "level"),
    [
        ("expected_binary", "qrels_binary", "run", 1),
        ("expected_graded_level2", "qrels_graded", "run", 2),
        ("expected_truncated_complete", "qrels_binary", "run_truncated", 1),
    ],
)
def test_trec_evals_expected_values_match_to_four_places(tmp_path, expected, qrels, run, level):
    grades, scored = defaultdict(dict), defaultdict(list)
    for topic, _, document, grade in fields(qrels):
        grades[topic][document] = int(grade)
    for topic, _, document, _, score, *_ in fields(run):
        scored[topic].append((float(score), document))
    metrics = trec_metrics(CUTOFFS, min_grade=level)
    rankings = [{"retrieved": [name for _, name in sorted(scored[topic], reverse=True)]} for topic in grades]
    cases = [{"id": topic, "relevant": relevant} for topic, relevant in grades.items()]
    done = assay.run(write_suite(tmp_path, metrics, rankings, cases=cases))
    ours = {(name, "all"): metric.value for name, metric in done.report.metrics.items()}
    for name in metrics:
        ours |= {(name, topic): one["score"] for topic, one in zip(grades, results_of(done, name), strict=True)}
    theirs = {(name, topic): value for name, topic, value in fields(expected) if name in metrics}
    assert len(theirs) >= 3 * len(metrics)
    assert {key: f"{ours[key]:.4f}" for key in theirs} == theirs


DOCUMENTS = st.sampled_from("abcdefghijkl")


@given(
    st.dictionaries(DOCUMENTS, st.integers(0, 4)).filter(lambda grades: any(grades.values())),
    st.lists(DOCUMENTS, min_size=1, unique=True),
)
def test_random_rankings_agree_with_pytrec_eval(grades, ranking):
    measures = {"map", "recip_rank", "ndcg", "success", "P.3", "recall.3", "map_cut.3", "ndcg_cut.3"}
    scores = {name: float(-rank) for rank, name in enumerate(ranking)}
    expected = pytrec_eval.RelevanceEvaluator({"q": grades}, measures).evaluate({"q": scores})["q"]
    case, prediction = Case("q", relevant=grades), Prediction("q", retrieved=tuple(map(Passage, ranking)))
    for name, options in trec_metrics([3]).items():
        check = find_check(options.pop("check"))(**options)
        assert check.score(case, prediction).score == pytest.approx(expected[name]), name


def scores(tmp_path, metric, rankings, relevant):
    run = assay.run(write_suite(tmp_path, {"m": metric}, rankings, cases=[{"relevant": one} for one in relevant]))
    return [result and result.get("score", result.get("unknown")) for result in results_of(run, "m")]


def test_a_repeated_id_counts_once_and_still_takes_a_place(tmp_path):
    rankings = [{"retrieved": ["a", "a", "a", "a", "b"]}]
    assert scores(tmp_path, {"check": "precision", "k": 4}, rankings, [["a", "b"]]) == [0.25]


def test_empty_retrieval_is_zero_but_unreported_retrieval_is_unknown(tmp_path):
    rankings = [{"retrieved": []}, "an answer", {"retrieved": ["A text with no id."]}, {"retrieved": ["a"]}]
    found = scores(tmp_path, {"check": "recall"}, rankings, [["a"], ["a"], ["a"], {"a": 0}])
    assert found == [0.0, "missing_value", "missing_value", None]


def test_ids_may_hold_spaces_and_chinese(tmp_path):
    rankings = [{"retrieved": ["Other file.pdf", "Refund policy.pdf", "退款政策"]}]
    assert scores(tmp_path, {"check": "recall"}, rankings, [["Refund policy.pdf", "退款政策"]]) == [1.0]


def test_exponential_gain(tmp_path):
    found = scores(tmp_path, {"check": "ndcg", "gain": "exponential"}, [{"retrieved": ["b", "a"]}], [{"a": 3, "b": 1}])
    assert found == [pytest.approx((1 + 7 / 1.58496) / (7 + 1 / 1.58496), abs=1e-5)]
