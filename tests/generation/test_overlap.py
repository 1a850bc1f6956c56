"""Exact match, token F1, ROUGE and BLEU, in English and Chinese."""

from functools import cache
from math import exp

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.files import results_of, write_suite

import assay
from assay.checks.registry import find_check
from assay.records.rows import Case, Prediction
from assay.records.text import sentences


def score(check, answer, reference, **options):
    return find_check(check)(**options).score(Case("q", ground_truth=reference), Prediction("q", answer))


@pytest.mark.parametrize(
    ("answer", "reference", "same"),
    [
        ("The Eiffel Tower!", "eiffel tower", True),
        ("３０ 天。", "30天", True),
        ("1,000", "1000", True),
        ("A", "a.", True),
        ("A", "the", False),
        ("3.5", "35", False),
        ("-5", "5", False),
        ("+", "-", False),
        ("x>5", "x<5", False),
        ("x > 5", "X>5.", True),
        ("x != 5", "x = 5", False),
        ("C#", "C++", False),
        ("$5", "5%", False),
        ("a 5％ fee", "5% fee", True),
        ("C", "A, C", False),
        ("A and B", "and B", False),
        ("vitamin A", "vitamin", False),
        ("**A dog**", "dog", True),
        ("", "?", False),
        ("可以退货", "不可以退货", False),
        ("काम", "कीम", False),
    ],
)
def test_exact_match(answer, reference, same):
    assert score("exact_match", answer, reference) is same


@pytest.mark.parametrize(
    ("check", "options", "answer", "reference", "expected"),
    [
        ("token_f1", {}, "the red red fox", "a red dog", 2 / 5),
        ("token_f1", {}, "七天内可以退货", "七天内不可退", 2 * 5 / 13),
        # The example in Lin's ROUGE paper.
        ("rouge", {}, "police kill the gunman", "police killed the gunman", 0.75),
        ("rouge", {}, "the gunman kill police", "police killed the gunman", 0.5),
        ("rouge", {"variant": 2}, "the gunman kill police", "police killed the gunman", 1 / 3),
        ("rouge", {"variant": 1}, "运费自理", "自理运费！", 1.0),
        ("rouge", {}, "运费自理", "自理运费！", 0.5),
        ("bleu", {}, "七天内可以退货", "七天内可以退款", (6 / 7 * 5 / 6 * 4 / 5 * 3 / 4) ** 0.25),
        ("bleu", {}, "we ship on Monday", "we ship on Monday at noon", exp(1 - 6 / 4)),
        ("bleu", {}, "可以退货。", "可以退货。", 1.0),
        *((check, {}, "", "可以退货", 0.0) for check in ("token_f1", "rouge", "bleu")),
    ],
)
def test_values_worked_out_from_the_definitions(check, options, answer, reference, expected):
    assert score(check, answer, reference, **options) == pytest.approx(expected)


@given(*[st.text("甲乙丙丁", min_size=1, max_size=70)] * 2)
def test_rouge_l_agrees_with_the_textbook_recursion(answer, reference):
    @cache
    def longest(one, other):
        if not (one and other):
            return 0
        if one[0] == other[0]:
            return 1 + longest(one[1:], other[1:])
        return max(longest(one[1:], other), longest(one, other[1:]))

    assert score("rouge", answer, reference) == pytest.approx(2 * longest(answer, reference) / len(answer + reference))


def test_several_references_and_none(tmp_path):
    metrics = {name: {"check": name, "any_of": True} for name in ("exact_match", "token_f1", "rouge", "bleu")}
    run = assay.run(write_suite(tmp_path, metrics, ["北京"] * 2, cases=[{"ground_truth": ["Beijing", "北京"]}, {}]))
    for name in metrics:
        assert [result and result["score"] for result in results_of(run, name)] == [1.0, None]


@pytest.mark.parametrize(
    "parts",
    [
        ["可以退货。", "运费自理！"],
        ["Dr. Li left the U.S. in May.", "It cost 3.5 euros, e.g. for tea."],
        ["1. Go.", "Now"],
    ],
)
def test_no_sentence_is_lost_or_cut(parts):
    assert sentences(" ".join(parts)) == parts
