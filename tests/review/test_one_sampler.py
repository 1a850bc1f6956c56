"""Datasets, the monitor and labels share the draw that open review sheets depend on."""

from hypothesis import given
from hypothesis import strategies as st

from assay.datasets.strata import draw


def test_an_audit_draws_the_rows_that_it_drew_in_0_2_0():
    drawn = draw(((row, row % 10 == 0) for row in range(100)), 6, "seed")
    assert drawn == {
        70: 0.2,
        0: 0.2,
        56: 0.044444444444444446,
        26: 0.044444444444444446,
        87: 0.044444444444444446,
        27: 0.044444444444444446,
    }


@given(st.lists(st.integers(0, 8), max_size=60), st.integers(1, 70), st.booleans(), st.text(max_size=3))
def test_an_exact_draw_has_the_size_asked_for(strata, size, evenly, seed):
    drawn = draw(enumerate(strata), size, seed, evenly, exact=True)
    assert len(drawn) == min(size, len(strata))
    assert all(0 < chance <= 1 for chance in drawn.values())
