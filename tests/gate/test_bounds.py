"""The bounds against published reference values and independent libraries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from assay.gate.stats.audit import Audit
from assay.gate.stats.bounds import Grouping, padded_bounds
from assay.gate.stats.rates import clean_samples_needed

WEIGHTS = [1, 2, 3, 4, 10]


@pytest.mark.parametrize(
    ("scores", "weights", "worst", "low", "high"),
    [
        ([1] * 30, None, 0, 0.884297, 1),
        ([1] * 30, [5] * 30, 0, 0.884297, 1),
        ([1] * 7 + [0], None, 0, 0.473490, 0.996840),
        ([1] * 95 + [0] * 5, None, 0, 0.887165, 0.983568),
        ([0] * 10, None, 0, 0, 0.308497),
        ([0] * 71, None, -1, -0.050629, 0.050629),
        ([0] * 72, None, -1, -0.049944, 0.049944),
        ([1] + [0] * 29, None, -1, -0.087967, 0.172169),
        ([1] * 10 + [-1] * 8 + [0] * 82, None, -1, -0.074250, 0.113540),
        ([-1] * 30, None, -1, -1, -0.768593),
        ([1, 0.5, 1, 0.75, 0.9], WEIGHTS, 0, 0.245274, 0.961170),
        ([1, -0.5, 0, 0.25, -0.1], WEIGHTS, -1, -0.641497, 0.693068),
    ],
)
def test_reference_values(scores, weights, worst, low, high):
    bounds = padded_bounds(scores, weights, (worst, 1))
    assert (bounds.low(), bounds.high()) == pytest.approx((low, high), abs=1e-6)


def test_the_stratified_reference_value():
    strata = np.repeat([0, 1], [135, 865])
    labels, weights = np.zeros(1000), np.zeros(1000)
    labels[:10], weights[:28] = 1, 135 / 28
    labels[135:206], weights[135:207] = 1, 865 / 72
    audit = Audit(Grouping(np.arange(1000)), strata, weights)
    found = audit.lower(labels, 0)(0.025, 1), -audit.lower(-labels, -1)(0.025, 1)
    assert found == pytest.approx((0.844272, 0.936597), abs=1e-6)


def test_no_miss_in_sixty():
    bounds = padded_bounds([0] * 60)
    assert (bounds.high(0.05), bounds.high()) == pytest.approx((0.0487, 0.0596), abs=5e-5)
    assert (clean_samples_needed(0.01, 0.05), clean_samples_needed(0.01)) == (299, 368)


@given(st.integers(0, 300), st.integers(0, 300))
def test_on_plain_counts_it_is_clopper_pearson(passes, failures):
    bounds = padded_bounds([1] * passes + [0] * failures)
    expected = proportion_confint(passes, passes + failures, method="beta") if passes + failures else (0, 1)
    assert (bounds.low(), bounds.high()) == pytest.approx(expected, abs=1e-8)


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=40), st.integers(2, 5))
def test_scaling_a_sample_is_repeating_it(scores, times):
    scaled, repeated = padded_bounds(scores, range=(-1, 1)), padded_bounds(scores * times, range=(-1, 1))
    assert scaled.low(scale=times) == pytest.approx(repeated.low(), abs=1e-6)
    assert -1 <= scaled.low() <= np.mean(scores) + 1e-9 <= scaled.high() + 2e-9 <= 1 + 2e-9


@pytest.mark.parametrize(("scores", "weights"), [([2], None), ([np.nan], None), ([1], [0]), ([1], [-1])])
def test_bad_scores_and_weights_are_refused(scores, weights):
    with pytest.raises(ValueError, match="range"):
        padded_bounds(scores, weights)
