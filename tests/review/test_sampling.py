from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay.datasets.strata import draw


def population(counts):
    return [((stratum, number), stratum) for stratum, count in enumerate(counts) for number in range(count)]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=6), st.integers(1, 200), st.booleans())
def test_weights_add_up_to_each_stratum(counts, size, evenly):
    drawn = draw(population(counts), size, "seed", evenly)
    for stratum, count in enumerate(counts):
        weights = [1 / chance for member, chance in drawn.items() if member[0] == stratum]
        assert len(weights) >= min(count, 2)
        assert sum(weights) == pytest.approx(count)
    assert len(drawn) <= size + 2 * len(counts)


def test_each_member_is_drawn_as_often_as_its_recorded_chance():
    members, rounds = population([5, 20]), 1000
    times = Counter(member for seed in range(rounds) for member in draw(members, 8, str(seed)))
    for member, stratum in members:
        assert times[member] / rounds == pytest.approx((2 / 5, 6 / 20)[stratum], abs=0.055)
