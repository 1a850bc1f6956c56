"""Blocking what is shown worse, screens, and the judge's flags as people confirm them."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

from assay.gate.scores import Scores, SideScores
from assay.gate.stats.signs import sign_flip_chance
from assay.gate.verdict import decide
from assay.records.policy import JudgeError, MetricPolicy, Policy, Qualification
from benchmarks import whole_path
from benchmarks.synthetic import make_index

# The judge caught 90 of 100 failures, and passed 95 of 100 good answers.
ERROR = JudgeError(good=((0.0, 1.0, 5), (1.0, 1.0, 95)), bad=((0.0, 1.0, 90), (1.0, 1.0, 10)))
MARGIN = {"max_drop": 0.05}


def paired(down, up, cases=200, judged=False):
    ours, theirs = np.ones((2, cases))
    ours[:down], theirs[down : down + up] = 0, 0
    return Scores(np.arange(cases), SideScores.of(ours, judged), SideScores.of(theirs, judged))


def flagged(flags, cases=300):
    return Scores(np.arange(cases), SideScores.of(1.0 * (np.arange(cases) >= flags), True))


def reports(metrics, scores, edition=2, flags_only=False, error=ERROR, slices=None):
    index = replace(make_index([1] * len(scores["m"].positions)), slices=slices or {})
    judges = {"j": Qualification("qualified", error=error, flags_only=flags_only)}
    return decide(Policy(metrics, edition=edition), index, scores, judges, advise=False).metrics


def report(metric, scores, **keys):
    return reports({"m": metric}, {"m": scores}, **keys)["m"]


def test_the_sign_test_agrees_with_the_binomial_and_with_every_flip_counted():
    assert sign_flip_chance(np.array([-1.0] * 14 + [1.0] * 4 + [0.0] * 9)) == pytest.approx(stats.binom.cdf(4, 18, 0.5))
    random, flips = np.random.default_rng(0), np.array(list(product((-1, 1), repeat=9)))
    for _ in range(10):
        changes = np.append(random.choice([-1, -0.5, -0.25, 0.25, 0.5], 8), -1)
        assert sign_flip_chance(changes) == pytest.approx(np.mean(flips @ np.abs(changes) <= changes.sum()))


@pytest.mark.parametrize(
    ("down", "up", "proof", "screen"),
    [
        (0, 0, "PASS", "PASS"),
        (20, 20, "REVIEW", "PASS"),
        (9, 0, "REVIEW", "REVIEW"),  # It is shown worse, but within the margin.
        (32, 20, "REVIEW", "REVIEW"),  # It is beyond the margin, but could be chance.
        (14, 2, "BLOCK", "BLOCK"),
    ],
)
def test_a_drop_blocks_if_it_is_both_shown_and_beyond_the_margin(down, up, proof, screen):
    found = [report(MetricPolicy(MARGIN, basis=basis), paired(down, up)).verdict for basis in ("interval", "screen")]
    assert found == [proof, screen]


@pytest.mark.parametrize(("losses", "verdict"), [(12, "REVIEW"), (24, "BLOCK")])
def test_small_losses_block_only_once_a_rare_large_gain_could_not_balance_them(losses, verdict):
    # One gain of 1 balances five losses of 0.2, and a sample can miss it by chance.
    assert ((5 / 6) ** losses < 0.025) == (verdict == "BLOCK")
    ours = np.where(np.arange(40) < losses, 0.8, 1.0)
    scores = Scores(np.arange(40), SideScores.of(ours), SideScores.of(np.ones(40)))
    assert report(MetricPolicy(MARGIN), scores).verdict == verdict


def test_a_stored_run_keeps_the_rules_that_decided_it():
    assert report(MetricPolicy(MARGIN), paired(14, 2), edition=1).verdict == "REVIEW"


def test_unknowns_cannot_show_a_candidate_worse_or_pass_a_screen():
    scores = paired(14, 0)
    scores.candidate.score[:9] = np.nan
    assert report(MetricPolicy(MARGIN, basis="screen"), scores).thresholds[0].verdict == "REVIEW"


def test_a_slice_that_is_shown_worse_blocks():
    found = report(MetricPolicy(MARGIN), paired(8, 8, 1000), slices={("part", "a"): np.r_[:8, 100:150]})
    assert (found.thresholds[0].verdict, found.verdict) == ("PASS", "BLOCK")


@pytest.mark.parametrize(("moves", "verdict"), [((0, 0), "BLOCK"), ((2, 3), "BLOCK"), ((3, 3), "REVIEW")])
def test_a_rule_that_cannot_block_takes_no_share_of_the_error(moves, verdict):
    assert 0.0125 < stats.binom.cdf(6, 23, 0.5) < 0.025
    metrics = {"m": MetricPolicy(MARGIN), "other": MetricPolicy(MARGIN)}
    assert reports(metrics, {"m": paired(17, 6), "other": paired(*moves)})["m"].verdict == verdict


# The expected bounds come from a separate implementation that works from counts, at levels of 2% and 1.5%.
def test_a_floor_is_bounded_by_the_certificate_and_then_by_the_flags_that_stand():
    metric, scores = MetricPolicy({"min": 0.9}, judge="j"), flagged(30)
    assert report(metric, scores).low == pytest.approx(1 - 0.12049, abs=3e-4)
    scores.candidate.human[:30] = np.arange(30) >= 12
    found = report(metric, scores)
    assert (found.low, found.verdict) == (pytest.approx(1 - 0.08099, abs=3e-4), "PASS")


def test_a_change_is_bounded_by_the_certificate_and_then_by_the_flags_that_stand():
    metric, scores = MetricPolicy(MARGIN, judge="j"), paired(22, 20, 300, judged=True)
    assert report(metric, scores).change.low == pytest.approx(-0.06479, abs=3e-4)
    truth = paired(7, 0, 300)
    truth.baseline.score[22:28] = 0
    scores.candidate.human[:42], scores.baseline.human[:42] = truth.candidate.score[:42], truth.baseline.score[:42]
    found = report(metric, scores)
    assert (found.change.low, found.verdict) == (pytest.approx(-0.03985, abs=3e-4), "PASS")


def test_a_judge_that_only_flags_decides_nothing_until_people_read():
    metric = MetricPolicy({"min": 0.85}, judge="j")
    for flags, with_certificate, label in ((30, "PASS", 1.0), (90, "BLOCK", 0.0)):
        scores = flagged(flags)
        assert report(metric, scores).verdict == with_certificate
        assert report(metric, scores, flags_only=True).verdict == "REVIEW"
        scores.candidate.human[:flags] = label
        assert report(metric, scores, flags_only=True).verdict == with_certificate


def test_a_ceiling_mirrors_a_floor():
    scores = flagged(30)
    scores.candidate.human[:25] = np.arange(25) >= 8
    floor = report(MetricPolicy({"min": 0.9}, judge="j"), scores)
    mirror = Scores(
        scores.positions, replace(SideScores.of(1 - scores.candidate.score, True), human=1 - scores.candidate.human)
    )
    error = JudgeError(*(tuple((1 - vote, 1.0, count) for vote, _, count in kind) for kind in (ERROR.bad, ERROR.good)))
    ceiling = report(MetricPolicy({"max": 0.1}, judge="j"), mirror, error=error)
    assert (1 - ceiling.high, 1 - ceiling.low) == pytest.approx((floor.low, floor.high), abs=1e-3)


@pytest.mark.parametrize("design", [whole_path.RATE, whole_path.PAIRED, whole_path.PAIRWISE], ids=lambda one: one.kind)
def test_no_moment_of_reading_is_a_better_one_to_stop_than_the_end(design):
    random = np.random.default_rng(0)
    trial = whole_path.Trial.draw(
        random, replace(design, standing="flags", cases=100, threshold=-0.1 if design.threshold < 0 else 0.85)
    )
    answers, lows = trial.reading().answers, []
    assert len(answers) > 10
    for at in random.permutation(len(answers)):
        trial.label([answers[at]])
        lows.append(trial.gate().report(1, advise=False).thresholds[0].low)
    assert max(lows) <= lows[-1] + 1e-3
    assert lows[0] < lows[-1]


@pytest.mark.tier2
@pytest.mark.parametrize(
    ("design", "verdict", "share"),
    [
        (whole_path.RATE, "PASS", (0, 0.03)),
        (whole_path.PAIRED, "PASS", (0, 0.03)),
        (whole_path.UNCHANGED, "BLOCK", (0, 0.03)),
        *((design, "PASS", (0.75, 1)) for design in whole_path.GOOD.values()),
    ],
)
def test_the_whole_path_keeps_its_error_rates_and_its_power(design, verdict, share):
    runs = 300
    _, found = whole_path.shares(design, verdict, runs)
    assert stats.binom.ppf(0.01, runs, share[0]) <= found * runs <= stats.binom.ppf(0.99, runs, share[1])
