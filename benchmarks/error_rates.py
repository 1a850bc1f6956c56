"""False PASS of the gate with the truth exactly on the threshold: 5 sizes, 12 designs and 6 thresholds."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
from scipy.special import ndtri

from assay.gate.scores import Scores, SideScores
from assay.gate.verdict import decide
from assay.records.policy import MetricPolicy, Policy
from benchmarks.synthetic import error_rate, make_index, percent, print_table, share

GROUPS = (30, 50, 100, 300, 1000)
CLUSTERING = ((0, "smooth"), (0.3, "smooth"), (0.8, "smooth"), (0.3, "shared"), (0.8, "shared"))
DESIGNS = (
    ("single", 0, ""),
    ("weighted", 0, ""),
    *((kind, *how) for kind in ("equal", "unequal") for how in CLUSTERING),
)
# Each is a threshold, and the chances of a loss, a tie and a win that put the truth on it.
BOUNDARIES = (
    ("min", 0.90, (0.10, 0.90, 0)),
    ("min", 0.99, (0.01, 0.99, 0)),
    ("max_drop", 0.05, (0.425, 0.2, 0.375)),
    ("max_drop", 0.05, (0.125, 0.8, 0.075)),
    ("max_drop", 0.05, (0.05, 0.95, 0)),
    ("max_drop", 0.02, (0.025, 0.97, 0.005)),
)


def outcomes(random, index, chances, correlation, model):
    """-1, 0 or 1 for each row."""
    groups = len(index.group_names)
    edges = np.tile(np.cumsum(chances), (groups, 1))
    if model == "smooth" and correlation:
        edges = np.cumsum(random.dirichlet(np.array(chances) * (1 / correlation - 1), groups), 1)
    luck = random.random(len(index.groups))
    if model == "shared":
        luck = np.where((random.random(groups) < correlation)[index.groups], random.random(groups)[index.groups], luck)
    return (luck[:, None] >= edges[index.groups, :2]).sum(1) - 1.0


def cell(arguments):
    seed, (groups, (kind, correlation, model), (limit, threshold, chances)) = arguments
    random = np.random.default_rng(seed)
    skewed = np.ceil(np.exp(0.5 + 1.25 * ndtri((np.arange(groups) + 0.5) / groups))).astype(int)
    sizes = {"equal": np.full(groups, 5), "unequal": skewed}.get(kind, np.ones(groups, int))
    index = make_index(sizes, 1 / skewed if kind == "weighted" else None)
    policy = Policy({"m": MetricPolicy({limit: threshold})}, "sampling" if kind == "weighted" else "case")
    positions, rows = (
        np.arange(len(index.ids)),
        1 / index.probability if kind == "weighted" else np.ones(len(index.ids)),
    )
    resamples = random.multinomial(groups, np.full(groups, 1 / groups), 1000).astype(np.float32)

    def gate_passes():
        change = outcomes(random, index, chances, correlation, model)
        baseline = SideScores.of(1.0 * (change <= 0)) if limit == "max_drop" else None
        scores = Scores(positions, SideScores.of(1.0 * (change >= 0)), baseline)
        return decide(policy, index, {"m": scores}, advise=False).metrics["m"].verdict == "PASS"

    weights = resamples @ np.bincount(index.groups, rows).astype(np.float32)

    def bootstrap_passes():
        totals = np.bincount(index.groups, rows * outcomes(random, index, chances, correlation, model))
        means = resamples @ totals.astype(np.float32) / weights
        return np.ptp(means) > 1e-6 and np.quantile(means, 0.025) >= (threshold - 1 if limit == "min" else -threshold)

    return error_rate(gate_passes), share(bootstrap_passes, 600)


def main():
    cells = list(product(GROUPS, DESIGNS, BOUNDARIES))
    with ProcessPoolExecutor() as pool:
        found = np.array(list(pool.map(cell, enumerate(cells)))).reshape(len(GROUPS), -1, 2)
    rows = [
        [name, *(percent(value) for value in found[:, :, k].max(1)), f"{(found[:, :, k] > 0.03).sum()} of {len(cells)}"]
        for k, name in enumerate(("Assay", "Percentile bootstrap"))
    ]
    print_table("Worst false PASS in percent, by groups", ["Method", *GROUPS, "Cells above 3"], rows)


if __name__ == "__main__":
    main()
