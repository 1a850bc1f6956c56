"""A number with no-break spaces between its thousands and a decimal comma is one number."""

from decimal import Decimal

import pytest
from support.files import results_of, write_suite

import assay
from assay.checks.registry import find_check
from assay.records.rows import Case, Passage, Prediction
from assay.records.text.numbers import sole_number
from assay.runs.verification.derivation import reading_of


@pytest.mark.parametrize("space", "\u00a0\u2007\u2009\u202f")
@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1_200", "1200"),
        ("1_200,5", "1200.5"),
        ("1_200.5", "1200.5"),
        ("1_200,500", "1200.5"),
        ("-12_345_678,90", "-12345678.9"),
        ("1_200,1_300", None),
        ("1_200,5,6", None),
        ("2024_100,5", None),
        ("1_2000,5", None),
    ],
)
def test_the_value(space, written, value):
    assert sole_number(written.replace("_", space)) == (value and Decimal(value))


@pytest.mark.parametrize(("truth", "right"), [("1200.5", True), ("1,200.50", True), ("200", False), ("5", False)])
@pytest.mark.parametrize("sentence", ["{} €", "共{}元"])
@pytest.mark.parametrize("check", ["equals", "exact_match", "token_f1", "rouge", "must_contain", "grounded_numbers"])
def test_each_rule_reads_it_on_either_side(check, sentence, truth, right):
    score = find_check(check)().score
    for answer, reference in (("1\u202f200,5", truth), (truth, "1\u00a0200,5")):
        text = sentence.format(reference)
        case = Case("a", ground_truth=text, must_contain=(reference,), contexts=(Passage("E", text),))
        assert (score(case, Prediction("a", sentence.format(answer))) == 1) is right


@pytest.mark.parametrize("banned", ["1200.5", "200,5"])
def test_a_ban_finds_its_value_and_any_part_of_it(banned):
    assert find_check("not_contains")(value=banned).score(Case("a"), Prediction("a", "1\u00a0200,5")).score == 0


def test_a_run_verifies_by_the_reading_of_its_own_version(tmp_path, monkeypatch):
    def run(name):
        metrics = {"m": {"check": "must_contain"}}
        cases = [{"must_contain": ["1200.5"]}, {"must_contain": ["200"]}]
        return assay.run(write_suite(tmp_path / name, metrics, ["1\u00a0200,5"] * 2, cases=cases))

    new = run("new")
    with monkeypatch.context() as patch, reading_of("0.3.0"):
        patch.setattr("assay.runs.binding.VERSION", "0.3.0")
        old = run("old")
    for stored, scores in ((old, [0, 1]), (new, [1, 0])):
        assert [result["score"] for result in results_of(stored, "m")] == scores
        found = assay.verify(stored.folder)
        assert (found.problems, found.as_recorded) == ([], [])
