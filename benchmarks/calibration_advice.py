"""Follows a calibration's advice with simulated judges, and tunes a judge that no rubric can improve."""

import hashlib
import json
import re
import tempfile
from collections import defaultdict
from contextlib import chdir

import numpy as np

import assay
from assay.gate.stats.rates import histogram
from assay.judges.certificates.admission import kappa_requirement
from assay.judges.certificates.model import Admission, Certificate, Measures
from assay.labels.calibration.advice import SIZES, forecast_kappa
from benchmarks.synthetic import percent, print_table

TEAMS = 1500
STARTS = {
    "25 + 25 single answers": (25, 25, 1),
    "10 + 60 single answers": (10, 60, 1),
    "20 conversations of 5 + 5": (20, 20, 5),
}
TUNINGS = 100


def label(random, rates, counts, rows_per_group=1, first=0):
    """Label failing and passing answers. The judge's errors cluster in a group, with a correlation of 0.2."""
    return [
        [
            (first + group, float(random.random() < own), 1.0)
            for group in range(count)
            for own in [random.beta(4 * rate, 4 * (1 - rate))]
            for _ in range(rows_per_group)
        ]
        for rate, count in zip(rates, counts, strict=True)
    ]


def measures(bad, good):
    return Measures(good=histogram(good), bad=histogram(bad))


def outcome(bad, good):
    return kappa_requirement(measures(bad, good), False, Admission()).outcome


def follow(start, seed):
    """Return the stated chance, or None for "tune or flag", the labels added, and whether the judge then qualified.

    A team that is told to tune labels the most that the advice considers, to see whether that would have worked.
    """
    random = np.random.default_rng(seed)
    rates = 1 - random.uniform(0.6, 0.98), random.uniform(0.6, 0.98)
    bad, good = label(random, rates, start[:2], start[2])
    if outcome(bad, good) != "undecided":
        return None
    blanks = dict.fromkeys(("judge", "issued_at", "expires_at", "gold"), "") | {"versions": [], "generators": []}
    certificate = Certificate(
        outcome="undecided", identity={}, labels=0, measures=measures(bad, good), slices={}, **blanks
    )
    forecast = forecast_kappa(certificate, Admission())
    more = forecast.more if forecast else (SIZES[-1], SIZES[-1])
    new_bad, new_good = label(random, rates, more, first=1000)
    return forecast and forecast.chance, sum(more), outcome(bad + new_bad, good + new_good) == "qualified"


def coin(prompt):
    """A judge that is right three times in four, on other answers for each wording of its rubric."""
    seed = hashlib.blake2b(prompt.encode()).digest()
    if "<<<judge " in prompt:
        return json.dumps({"candidates": [{"guidelines": [f"Wording {seed[k : k + 4].hex()}."]} for k in (0, 4)]})
    passes = bool(re.search(r"\ngood ", prompt)) == (seed[0] < 192)
    return json.dumps({"reason": "", "label": "pass" if passes else "fail"})


def tune_a_coin(seed):
    rows = [
        {"input": f"q{seed} {n}", "answer": f"{('good', 'poor')[n % 2]} {n}", "label": ("pass", "fail")[n % 2]}
        for n in range(50)
    ]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return assay.tune({"judges": {"j": {"rubric": {"criterion": "Good."}, "model": coin}}}, "j", rows)


def main():
    table = []
    for name, start in STARTS.items():
        teams = defaultdict(list)
        for chance, labels, qualified in filter(None, (follow(start, seed) for seed in range(TEAMS))):
            advice = "tune or flag" if chance is None else "label"
            teams[advice].append((chance or 0, labels, qualified))
        for advice, rows in sorted(teams.items()):
            chances, labels, qualified = np.array(rows).T
            stated = percent(chances.mean(), 0) if chances.any() else "under 50"
            table.append([name, advice, len(rows), f"{np.median(labels):.0f}", stated, percent(qualified.mean(), 0)])
    print_table(
        "Advice, followed once", ["Start", "Advice", "Teams", "Median labels", "Stated %", "Qualified %"], table
    )
    found = [tune_a_coin(seed) for seed in range(TUNINGS)]
    counts = [sum(one.outcome == "improved" for one in found), sum(one.offered for one in found)]
    row = [TUNINGS, *counts, max(one.calls.made for one in found)]
    print_table("Tuning where no gain exists", ["Tunings", "Improved", "Offered", "Most calls"], [row])


if __name__ == "__main__":
    main()
