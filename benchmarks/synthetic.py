"""Synthetic runs for the product's own gate, and the way that their error rates are counted."""

from itertools import chain

import numpy as np

from assay.gate.index import CaseIndex

SCREENING_RUNS, CONFIRMING_RUNS, WORTH_CONFIRMING = 600, 10_000, 0.015


def make_index(sizes, probability=None):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    ids = [f"c{n:06}" for n in range(len(groups))]
    chance = np.full(len(groups), np.nan) if probability is None else probability
    return CaseIndex(ids, groups, [f"g{n}" for n in range(len(sizes))], np.zeros(len(groups), bool), chance)


def share(trial, runs):
    return sum(bool(trial()) for _ in range(runs)) / runs


def error_rate(trial, confirming=CONFIRMING_RUNS):
    """A quick look, then fresh runs wherever the rate could be near its limit."""
    first = share(trial, SCREENING_RUNS)
    return share(trial, confirming) if first >= WORTH_CONFIRMING else first


def print_table(title, headers, rows):
    print(f"\n### {title}\n")
    for row in chain([headers, ["---"] * len(headers)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def percent(value, digits=1):
    return f"{100 * value:.{digits}f}"
