"""Says which further labels are likely to qualify a judge, or that none are.

The judge's true rates are known only as well as the labels so far show them. So rates are drawn from their posterior
under a uniform prior, further labels are drawn at those rates, and the share of draws that meet the bar is the chance
that the advice works. benchmarks/calibration_advice.py follows the advice and measures how often it does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from msgspec import structs

from assay.gate.stats.bounds import ALPHA, Floats, effective_size
from assay.gate.stats.rates import clean_samples_needed, rate_of
from assay.judges.certificates.admission import (
    HARD_MISS_BOUND,
    KAPPA,
    KAPPA_LOWER_BOUND,
    MIN_GROUPS_OF_EACH_KIND,
    Requirement,
)
from assay.judges.certificates.model import Admission, Certificate
from assay.records.phrases import Phrase, Wording, joined, phrase
from assay.records.policy import Histogram

SIZES = (0, 5, 10, 15, 20, 30, 40, 60, 80, 110, 150, 200)
"""The numbers of further labels of one kind that are considered."""
GOOD_CHANCE = 0.8
LEAST_CHANCE = 0.5
_DRAWS = 1000
_FEWEST_TO_FORECAST = 5

ERROR_CODES = ("kappa", "miss", "severe_miss", "false_block")
"""The requirements on a judge's errors, which further labels can decide."""

OUT_OF_REACH = phrase(
    "No number of further labels is likely to qualify this judge. "
    "Improve it with 'assay tune', or try a stronger model."
)


@dataclass(frozen=True)
class LabelForecast:
    """Further labels of each kind, each from a new group, and the chance that the judge then meets the bar."""

    more: tuple[int, ...]
    chance: float


@dataclass(frozen=True)
class _Future:
    """A rate after further labels, once for each draw."""

    groups: int
    value: Floats
    low: Floats


def _futures(counts: Histogram, seed: int, sizes: Sequence[int] = SIZES, worst: float = 0.0) -> dict[int, _Future]:
    from scipy.special import betaincinv

    rate, random = rate_of(counts, worst), np.random.default_rng(seed)
    scores, weights, times = np.array(counts).T
    shares, groups = (
        np.clip((scores - worst) / (1 - worst), 0, 1),
        effective_size(np.repeat(weights, times.astype(int))),
    )
    mean = float(np.average(shares, weights=weights * times))
    square = float(np.average(shares**2, weights=weights * times))
    # A group of several rows varies less than one row, so it is worth more. The pad allows for luck.
    known = groups * (mean * (1 - mean) + 1 / groups) / (square - mean**2 + 1 / groups)
    truth = random.beta(known * mean + 1, known * (1 - mean) + 1, _DRAWS)
    futures = {}
    for size in sizes:
        hits, draws = np.unique(random.binomial(size, truth), return_inverse=True)
        total = groups + size
        value = np.minimum((groups * mean + hits) / total, 1)
        # This is the padded beta bound of the certificate, for all draws at once.
        padded = np.maximum(value * total / (total + 1), 1e-9)
        variance = np.maximum((groups * square + hits) / (total + 1) - padded**2, 1e-12) / (total + 2)
        worth = padded * (1 - padded) / variance - 1
        low = betaincinv(worth * padded, worth * (1 - padded), ALPHA)
        futures[size] = _Future(rate.groups + size, *(worst + (1 - worst) * share[draws] for share in (value, low)))
    return futures


def _cheapest(options: Sequence[LabelForecast]) -> LabelForecast | None:
    """Choose the fewest labels that give a good chance, or nearly the best chance there is. None if that is poor."""
    options = [option for option in options if any(option.more)]
    best = max(option.chance for option in options)
    wanted = max(min(GOOD_CHANCE, 0.9 * best), LEAST_CHANCE)
    enough = (option for option in options if option.chance >= wanted)
    return min(enough, key=lambda option: (sum(option.more), -option.chance), default=None)


def forecast_kappa(certificate: Certificate, admission: Admission) -> LabelForecast | None:
    """LabelForecast the failing and passing answers, or the pairs, that it takes to meet the bar on kappa."""
    measures = certificate.measures
    if certificate.pairwise:
        kinds, offset = [_futures(measures.good, 0, worst=-1.0)], 0
    else:
        caught = tuple((1 - score, weight, count) for score, weight, count in measures.bad)
        kinds, offset = [_futures(caught, 0), _futures(measures.good, 1)], 1
    options = []
    for more in product(SIZES, repeat=len(kinds)):
        futures = [kind[size] for kind, size in zip(kinds, more, strict=True)]
        value = np.sum([future.value for future in futures], 0) - offset
        low = value - np.sqrt(np.sum([(future.value - future.low) ** 2 for future in futures], 0))
        met = (value >= KAPPA[admission.preset]) & (low >= KAPPA_LOWER_BOUND[admission.preset])
        enough = all(future.groups >= MIN_GROUPS_OF_EACH_KIND for future in futures)
        options.append(LabelForecast(more, float(met.mean()) * enough))
    return _cheapest(options)


def forecast_errors(right: Histogram, limit: float) -> LabelForecast | None:
    """LabelForecast the labels that it takes to bound an error rate. `right` scores 1 where the judge was right."""
    clean = clean_samples_needed(limit)
    sizes = sorted({*SIZES, max(clean - rate_of(right).groups, 0), clean, 2 * clean})
    futures = _futures(right, 0, sizes)
    return _cheapest(
        [LabelForecast((size,), float((future.low >= 1 - limit).mean())) for size, future in futures.items()]
    )


def with_advice(need: Requirement, certificate: Certificate, admission: Admission) -> Requirement:
    """Give a requirement on the judge's errors the next step that is likely to meet it."""
    if need.outcome == "qualified" or need.code not in ERROR_CODES:
        return need
    step: Wording = OUT_OF_REACH
    if need.outcome == "undecided":
        step = (
            _kappa_step(certificate, admission) if need.code == "kappa" else _error_step(need, certificate, admission)
        )
    return structs.replace(need, next_step=str(step), remedy=step)


def _kappa_step(certificate: Certificate, admission: Admission) -> Wording:
    measures, names = certificate.measures, [phrase("failing answers"), phrase("passing answers")]
    groups = [rate_of(measures.bad).groups, rate_of(measures.good, -1.0).groups]
    if certificate.pairwise:
        names, groups = [phrase("pairs that have a clear winner")], groups[1:]
    if min(groups) < _FEWEST_TO_FORECAST:
        return _label_more([max(3 * MIN_GROUPS_OF_EACH_KIND - count, 0) for count in groups], names)
    return _step(forecast_kappa(certificate, admission), names)


def _error_step(need: Requirement, certificate: Certificate, admission: Admission) -> Wording:
    measures = certificate.measures
    if need.code == "false_block":
        right, limit, name = measures.good, admission.max_false_block or 1, phrase("passing answers")
    else:
        missed, name = measures.bad, phrase("failing answers")
        limit = HARD_MISS_BOUND
        if need.code == "severe_miss":
            missed, name = measures.severe, phrase("severe failures")
            # A suite's own limit and a hard metric's share this code, and the one in question is unmet.
            unmet = [one for one in (admission.max_severe_miss, HARD_MISS_BOUND) if one and one < need.estimate.high]
            limit = unmet[0]
        right = tuple((1 - score, weight, count) for score, weight, count in missed)
    if rate_of(right).groups < _FEWEST_TO_FORECAST:
        return _label_more([max(clean_samples_needed(limit) - rate_of(right).groups, 1)], [name])
    return _step(forecast_errors(right, limit), [name])


def _label_more(counts: Sequence[int], names: Sequence[Phrase]) -> Phrase:
    parts = [phrase("{count} more {kind}", count=n, kind=name) for n, name in zip(counts, names, strict=True) if n]
    wanted = parts[0] if len(parts) == 1 else phrase("{one} and {other}", one=parts[0], other=parts[1])
    return phrase("Label about {wanted}, each from a new question or conversation.", wanted=wanted)


def _step(forecast: LabelForecast | None, names: Sequence[Phrase]) -> Wording:
    if forecast is None:
        return OUT_OF_REACH
    chance = phrase(
        "The chance that this is enough is about {chance}%.", chance=min(5 * round(20 * forecast.chance), 95)
    )
    tune = phrase("'assay tune' may get there with fewer.") if forecast.chance < GOOD_CHANCE else ""
    return joined([_label_more(forecast.more, names), chance, tune], " ")
