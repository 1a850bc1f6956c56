"""Bounds from the judge's flags as people confirm them. A false alarm costs one reading, and widens no interval.

For a rate, a flag is an answer that the judge failed. The flags that stand are the judge's recall times the true
failures, so they are divided by the certificate's recall, and specificity plays no part.

For a change, a flag is a pair on which the verdicts differ. The flags that stand are the true change times the chance
that the judge is right on both sides. That chance lies between sensitivity + specificity - 1 and 1, however the errors
on the two sides are related, so the bound is the lower of those two corrections.

An unread flag counts against the bound, so reading only ever raises it. People may therefore read in any order and
stop at any time without spending error. The method is Assay's own, checked by benchmarks/whole_path.py.
"""

import numpy as np

from assay.gate.scores import Range, Series
from assay.gate.stats.bounds import Bound, Floats, Grouping
from assay.gate.stats.correction import Correction
from assay.records.policy import JudgeError


class Flags:
    """The flags of one series, which may be negated. With `flags_passes`, a pass is what a ceiling counts."""

    def __init__(self, series: Series, range: Range, error: JudgeError, flags_passes: bool) -> None:
        self._series, self._range, self._error, self._flags_passes = series, range, error, flags_passes
        worst, best = range
        self._is_change = worst == -best
        self._unflagged = 0.0 if self._is_change else best if (best > 0) != flags_passes else worst
        # Where a judge decided only one side of a pair, the pair counts at its worst until people have read it.
        one_sided = self._is_change and bool(error.bad)
        self._by_flag = series.judged & (series.voters == 0) if one_sided else series.judged
        self._flags = np.where(self._by_flag, series.votes - self._unflagged, 0.0)

    def _rows(self, truth: Floats) -> tuple[Floats, Floats]:
        """Return the part of each row that needs no correction, and the flags that stand if this is the truth."""
        stands = np.where(self._flags < 0, truth <= self._range[0], truth >= self._range[1])
        return np.where(self._by_flag, 0.0, truth - self._unflagged), self._flags * stands

    def standing(self, truth: Floats) -> Floats:
        """Return each row's uncorrected value, if this is the truth."""
        settled, flags = self._rows(truth)
        return settled + flags

    def _correction(self, error: JudgeError) -> Correction:
        if self._is_change:
            return Correction(error)
        caught = error.good if self._flags_passes else tuple((1 - vote, w, n) for vote, w, n in error.bad)
        return Correction(JudgeError(caught), least_vote=0.0)

    def mean(self, grouping: Grouping, truth: Floats) -> float:
        """Estimate the true mean, if this is the truth about the flagged rows."""
        settled, flags = self._rows(truth)
        return self._unflagged + grouping.mean(settled + flags / self._correction(self._error).contrast)

    def lower(self, grouping: Grouping) -> Bound:
        """Bound the true mean from below, with every unread flag at its worst."""
        settled, flags = self._rows(self._series.least)
        shifted = (self._range[0] - self._unflagged, self._range[1] - self._unflagged)
        corrections = map(self._correction, self._error.extremes())
        bounds = [each.lower(grouping, settled, flags, np.zeros(len(flags)), shifted) for each in corrections]
        if self._is_change:
            bounds.append(grouping.lower(settled + flags, shifted[0]))
        return lambda alpha, scale: self._unflagged + min(bound(alpha, scale) for bound in bounds)
