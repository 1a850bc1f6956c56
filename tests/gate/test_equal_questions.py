"""Copies of a question are no further evidence."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.files import write_suite

import assay
from assay.gate.index import merge_equal_groups
from assay.suite import load_suite

FLOOR = {"m": {"check": "contains", "value": "yes", "min": 0.9}}
SPELLINGS = ["May I return it?", "may i  return it", "ＭＡＹ I return it？", "May I re\u200bturn it!"]


def run(folder, cases, answers=None, metrics=FLOOR, **keys):
    return assay.run(write_suite(folder, metrics, answers or ["yes"] * len(cases), cases=cases, **keys))


@pytest.mark.parametrize(
    ("case", "keys", "groups"),
    [
        (lambda n: {"input": SPELLINGS[n % 4], "ticket": n, "group_id": f"s{n}"}, {}, 1),
        (lambda n: {"input": "能退货吗" + "？。"[n % 2], "ground_truth": str(n)}, {"weights": "case"}, 1),
        (lambda n: {"input": "", "text": "Hello"}, {}, 1),
        (lambda n: {"input": "Summarise", "contexts": [{"id": f"d{n}", "text": f"Text {n // 2}"}]}, {}, 20),
        (lambda n: {"input": "Yes", "history": [{"role": "assistant", "content": f"Cancel {n}?"}]}, {}, 40),
        (lambda n: {"input": "Weather?", "City": f"town {n}"}, {"variables": ["City"]}, 40),
        (lambda n: {"input": ""}, {}, 40),
        (lambda n: {"input": "thanks" if n % 2 else f"order {n}", "group_id": f"c{n // 2}"}, {}, 20),
    ],
)
def test_groups_count_different_questions(tmp_path, case, keys, groups):
    found = run(tmp_path, [case(n) for n in range(40)], **keys)
    metric = found.report.metrics["m"]
    # This is the Clopper-Pearson bound for a spotless sample.
    assert (metric.groups, metric.low) == (groups, pytest.approx(0.025 ** (1 / groups)))
    assert found.verdict == ("PASS" if groups == 40 else "REVIEW")


def test_a_common_question_that_fails_does_not_shrink_to_one_failure(tmp_path):
    found = run(tmp_path, [{"input": "Where is it?"}] * 60 + [{}] * 100, ["no"] * 60 + ["yes"] * 100)
    assert (found.verdict, found.report.metrics["m"].value) == ("REVIEW", 100 / 160)
    assert "count as one group with it: 59" in found.report.notices[-1].message
    assert assay.verify(found.folder).problems == []


def test_a_checklist_counts_each_listed_case(tmp_path):
    metrics = {"m": FLOOR["m"] | {"basis": "observed"}}
    assert run(tmp_path, [{"input": "Why?"}] * 5 + [{}] * 15, ["no"] * 5 + ["yes"] * 15, metrics).verdict == "BLOCK"


def test_columns_that_a_template_sends_are_variables(tmp_path):
    body = {"text": "{{ input }} in {{ city | upper }}", "request": "{{ id }}"}
    suite = tmp_path / "assay.yaml"
    suite.write_text(f"candidate: {{http: {{url: 'http://127.0.0.1/', body: {body}}}}}\nvariables: [plan]\n")
    assert load_suite(suite).policy.variables == ("city", "plan")


@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from("abc")), min_size=1, max_size=20))
def test_groups_merge_exactly_when_they_ask_the_same_questions(rows):
    groups = np.unique([group for group, _ in rows], return_inverse=True)[1]
    merged = merge_equal_groups(groups, [hash(question) for _, question in rows])
    asked = [frozenset(question for other, question in rows if other == group) for group, _ in rows]
    assert len(set(merged)) == len(set(asked)) == len(set(zip(merged, asked, strict=True)))
