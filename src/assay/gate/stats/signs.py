"""The sign-flip test (Fisher 1935): without a real change, each group is as likely to move up as down.

It needs no correction for the judge, whose errors also go either way alike. Where groups can move by different amounts,
many small losses may be balanced by a rare large gain that the sample missed, so one such gain is imagined. That
padding is Assay's own, checked by benchmarks/whole_path.py.
"""

from math import exp

import numpy as np

from assay.gate.stats.bounds import ROUNDING, Floats, Grouping, pad_weight

FEWEST_MOVES = 6
"""Five groups all move down by chance once in 32 times, so it takes six to show a drop at 2.5%."""
_STEPS = 24
"""Sizes are rounded to this many steps. Rounding ignores the sign, so the test stays exact."""
_MOST_TO_ENUMERATE = 4000


def chance_of_drop(rows: Floats, grouping: Grouping, best: float) -> float:
    """Return the least level at which these changes show a drop. `best` is the largest gain that a row can make."""
    changes, largest = grouping.means(rows) * grouping.weights, best * pad_weight(grouping.weights)
    small_losses = (changes < -ROUNDING) & (changes > ROUNDING - largest)
    return sign_flip_chance(np.append(changes, largest) if small_losses.any() else changes)


def sign_flip_chance(changes: Floats) -> float:
    """Return the chance of a total this low or lower, if the sign of each group's change were a coin's toss."""
    from scipy.special import bdtr

    moved = changes[np.abs(changes) > ROUNDING]
    if not len(moved):
        return 1.0
    sizes, gains = np.abs(moved), moved > 0
    if sizes.max() - sizes.min() < ROUNDING:
        return float(bdtr(int(gains.sum()), len(moved), 0.5))
    if len(moved) > _MOST_TO_ENUMERATE:
        # Hoeffding's inequality never understates the chance.
        return exp(-(min(float(moved.sum()), 0.0) ** 2) / (2 * float(sizes @ sizes)))
    steps = np.maximum(np.rint(sizes * _STEPS / sizes.max()), 1).astype(np.intp)
    # The law of the gains' total is a product of Fourier transforms, with one factor for each group.
    length = 1 << int(steps.sum()).bit_length()
    angles = -2j * np.pi * np.arange(length // 2 + 1) / length
    transform = np.ones(len(angles), np.complex128)
    for step, count in zip(*np.unique(steps, return_counts=True), strict=True):
        transform *= ((1 + np.exp(angles * step)) / 2) ** count
    return min(max(float(np.fft.irfft(transform, length)[: steps[gains].sum() + 1].sum()), 0.0), 1.0)
