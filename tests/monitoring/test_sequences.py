import numpy as np
import pytest

from assay.gate.stats.sequences import Stream, first_crossing, shown_above
from benchmarks.monitoring import HEALTHY, ON_THE_LIMITS, TEN_POINT_DROP, delay, ever_alarms


def stream(values, weights=1.0):
    days = np.repeat(np.arange(values.shape[0]), values.shape[1])
    return Stream(days, values.astype(float).ravel(), np.broadcast_to(weights, values.shape).ravel())


def test_a_stream_on_its_limit_stays_under_alpha_where_daily_tests_do_not():
    rng = np.random.default_rng(0)
    runs = rng.random((300, 90, 50)) < 0.2
    assert np.mean([first_crossing(stream(run), 0.2, 0.05) is not None for run in runs]) <= 0.05
    assert np.mean(runs.mean(axis=2).max(axis=1) > 0.2 + 1.96 * np.sqrt(0.16 / 50)) > 0.5


def test_weights_undo_oversampling():
    rng = np.random.default_rng(0)
    # A tenth of the traffic, which fails at 65%, makes half of the sample. All traffic fails at 11%.
    values, weights = rng.random((90, 50)) < np.repeat([0.05, 0.65], 25), np.repeat([1, 1 / 9], 25)
    assert 0.08 < shown_above(stream(values, weights), 0.05) < 0.11 < 0.3 < shown_above(stream(values), 0.05)


def test_a_year_of_health_does_not_hide_a_change():
    rng = np.random.default_rng(0)
    values = rng.random((375, 200)) < np.repeat([0.05, 0.2], [365, 10])[:, None]
    assert 365 <= first_crossing(stream(values), 0.1, 0.001) <= 368


@pytest.mark.parametrize("runs", [3, pytest.param(200, marks=pytest.mark.tier2)])
@pytest.mark.parametrize("world", [HEALTHY, ON_THE_LIMITS])
def test_at_most_one_healthy_run_in_twenty_has_any_alarm_in_90_days(world, runs):
    assert sum(ever_alarms(world, seed) for seed in range(runs)) <= 0.05 * runs


def test_a_ten_point_drop_is_usually_found_within_two_weeks():
    assert 1 <= np.median([delay(TEN_POINT_DROP, "quality", seed) for seed in range(3)]) <= 14
