"""Agreement against worked examples, scikit-learn, krippendorff and SciPy."""

import json
import random
import warnings

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, cohen_kappa_score
from support.files import write_rows

from assay import agreement
from assay.labels.calibration.agreement import agreement_of, held_out_half


def matrix_rows():
    labels, counts = ("A", "B", "tie"), ((30, 4, 6), (5, 22, 3), (3, 2, 5))
    rows = [
        {"human": h, "judge": j}
        for h, row in zip(labels, counts, strict=True)
        for j, n in zip(labels, row, strict=True)
        for _ in range(n)
    ]
    return rows + [{"human": "A", "judge": "abstain"}] * 12 + [{"human": "B"}] * 8


def test_a_worked_matrix(tmp_path, cli):
    outcome = cli(
        "agreement", write_rows(tmp_path / "l.jsonl", matrix_rows()), "--rater", "human", "--rater", "judge", "--json"
    )
    found = json.loads(outcome.out)
    assert (found["kappa"]["value"], found["observed"]["value"], found["coverage"]["value"]) == pytest.approx(
        (0.528205, 0.7125, 0.8), abs=1e-6
    )
    assert (found["kappa"]["low"], found["kappa"]["high"]) == pytest.approx((0.37, 0.68), abs=0.02)
    assert (found["kappa"]["groups"], found["kappa"]["resamples"]) == (80, 2000)
    assert found["confusion"] == [[30, 4, 6], [5, 22, 3], [3, 2, 5]]
    assert found["alpha"]["low"] < found["alpha"]["value"] < found["alpha"]["high"]


def test_row_order_does_not_move_the_interval(tmp_path):
    rows = matrix_rows()
    found = [
        agreement(write_rows(tmp_path / "l.jsonl", random.Random(n).sample(rows, 100)), ["human", "judge"])
        for n in range(2)
    ]
    assert found[0] == found[1]


def words(columns):
    return {str(k): [None if label is None else str(label) for label in column] for k, column in enumerate(columns)}


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(1, 4), st.integers(1, 4)), min_size=5, max_size=40))
def test_two_raters_agree_with_the_libraries(pairs):
    one, other = zip(*pairs, strict=True)
    assume(len(set(one)) > 1 and len(set(other)) > 1)
    found = agreement_of(words([one, other]))
    for ours, weights in ((found.kappa, None), (found.kappa_linear, "linear"), (found.kappa_quadratic, "quadratic")):
        assert ours.value == pytest.approx(cohen_kappa_score(one, other, labels=[1, 2, 3, 4], weights=weights))
    assert found.pearson.value == pytest.approx(stats.pearsonr(one, other).statistic)
    assert found.spearman.value == pytest.approx(stats.spearmanr(one, other).statistic)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(*[st.sampled_from([None, 1, 2, 5])] * 3), min_size=6, max_size=30),
    st.sampled_from(["nominal", "ordinal", "interval"]),
)
def test_alpha_agrees_with_krippendorff(rows, level):
    assume(len({label for row in rows if row.count(None) < 2 for label in row} - {None}) > 1)
    columns = list(zip(*rows, strict=True))
    with warnings.catch_warnings(action="ignore"):
        expected = krippendorff.alpha(np.array(columns, float), level_of_measurement=level)
    assert agreement_of(words(columns), level=level).alpha.value == pytest.approx(expected)


def test_undefined_stays_undefined():
    constant = agreement_of(words([["pass"] * 20] * 2))
    assert (constant.kappa.value, constant.alpha.value, constant.failure_recall.value) == (None, None, None)
    perfect = agreement_of(words([["pass", "fail"] * 10] * 2))
    assert (perfect.kappa.value, perfect.kappa.low) == (1, None)


def test_a_perfect_correlation_is_no_agreement():
    found = agreement_of(words([[1, 2, 3] * 10, [2, 3, 4] * 10]), pass_at=3)
    assert (found.spearman.value, found.observed.value, found.failure_recall.value) == pytest.approx((1, 0, 0.5))


def test_error_rates_have_exact_bounds(tmp_path):
    rows = [{"gold": "FAIL", "judge": 0, "severe": n < 5} for n in range(60)] + [
        {"gold": "通过", "judge": int(n > 4)} for n in range(100)
    ]
    found = agreement(write_rows(tmp_path / "l.jsonl", rows), ["gold", "judge"], severe="severe")
    assert 1 - found.failure_recall.low == pytest.approx(0.0596, abs=1e-4)
    assert (found.false_alarms.low, found.false_alarms.high) == pytest.approx((1 - 0.983568, 1 - 0.887165), abs=1e-6)
    assert found.severe_miss.high == pytest.approx(1 - 0.478, abs=1e-3)


def test_copies_within_a_group_do_not_narrow_the_interval(tmp_path):
    rows = [row | {"talk": n} for n, row in enumerate(matrix_rows())] * 10
    grouped = agreement(write_rows(tmp_path / "l.jsonl", rows), ["human", "judge"], group="talk").kappa
    assert (grouped.groups, grouped.high - grouped.low) == (80, pytest.approx(0.31, abs=0.03))


def test_probabilities_are_fitted_on_one_half_and_scored_on_the_other():
    source = np.random.default_rng(0)
    said, groups = source.random(600), list(map(str, range(600)))
    truth, held = source.random(600) < said**3, held_out_half(groups)
    found = agreement_of(words([truth * 1, (said > 0.5) * 1]), groups, probabilities=said).reliability
    fitted = IsotonicRegression(out_of_bounds="clip").fit(said[~held], truth[~held]).predict(said[held])
    assert (found.brier, found.brier_raw) == pytest.approx(
        [brier_score_loss(truth[held], guess) for guess in (fitted, said[held])]
    )
    assert sum(part.count for part in found.bins) == held.sum()


def test_a_mistyped_column_is_named(tmp_path, cli):
    outcome = cli("agreement", write_rows(tmp_path / "l.jsonl", matrix_rows()), "--rater", "human", "--rater", "jduge")
    assert (outcome.code, "Did you mean 'judge'?" in outcome.err) == (2, True)


def test_levels_as_a_spreadsheet_writes_them_stay_a_scale(tmp_path, cli):
    sheet = tmp_path / "l.csv"
    sheet.write_text("a;b\n1;1\n2;2,0\n4,5;4.5E+00\n3;#DIV/0!\n3;3\n")
    found = agreement(sheet, ["a", "b"])
    assert (found.level, found.labels, found.observed.value) == ("ordinal", ["1", "2", "3", "4.5"], 1)
    sheet.write_text(sheet.read_text() + "1;about 1\n")
    outcome = cli("agreement", sheet, "--rater", "a", "--rater", "b")
    assert (outcome.code, "but not about 1" in outcome.err) == (2, True)
