"""From gold labels and a judge's results to the figures that a certificate holds."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct, structs

from assay.gate.stats import agreement as statistics
from assay.gate.stats.rates import histogram, mean_with_unknowns
from assay.judges import Judge
from assay.judges.certificates.model import Effect, Measures
from assay.labels.calibration.agreement import Agreement, agreement_of
from assay.labels.calibration.gold import Gold, label_score
from assay.labels.calibration.judging import Judged, label_of, vote_of
from assay.records.report import Estimate
from assay.records.results import Result

TOLERANCE = 0.10
_FIRST_PICKED = {"first": 1.0, "tie": 0.5, "second": 0.0}


class Comparison(Struct, frozen=True):
    """Two judges on the same labels. `gain` is in the share of labels matched; unknown matches none."""

    other: str
    gain: Estimate
    only_this_right: list[str]
    only_other_right: list[str]


class ErrorOverlap(Struct, frozen=True):
    """Members of a panel that err together add little to each other."""

    members: tuple[str, str]
    both_wrong: int
    expected_if_independent: float
    correlation: float | None


def measure(rows: Judged, pairwise: bool, average_orders: bool) -> Measures:
    votes = [(gold, vote_of(result, average_orders)) for gold, result in rows]
    answered = histogram((gold.item.case.group, float(vote is not None), gold.weight) for gold, vote in votes)
    known = [(gold, (gold.item.case.group, vote, gold.weight)) for gold, vote in votes if vote is not None]
    if pairwise:
        return Measures(
            answered,
            histogram((group, vote * gold.score, weight) for gold, (group, vote, weight) in known if gold.score),
        )
    return Measures(
        answered,
        histogram(row for gold, row in known if gold.score),
        histogram(row for gold, row in known if not gold.score),
        histogram(row for gold, row in known if gold.severe),
    )


def effect(
    name: str, estimate: Estimate, cases: int, tolerance: float | None = TOLERANCE, either_way: bool = True
) -> Effect:
    return Effect(**structs.asdict(estimate), name=name, cases=cases, tolerance=tolerance, either_way=either_way)


def first_picks(result: Result) -> list[float]:
    """For each order that got a verdict, 1 if the first answer was picked, 0 if the second, and a half for a tie."""
    return [_FIRST_PICKED[label] for label in (result.label or "").split("/") if label in _FIRST_PICKED]


def position_bias(rows: Sequence[tuple[str, Result]]) -> Effect:
    """From (group, result of both orders): how far picks of the first answer lie from half."""
    picks = [(group, first_picks(result)) for group, result in rows]
    leans = [(group, (sum(both) - 1) / 2) for group, both in picks if len(both) == 2]
    return effect("position", mean_with_unknowns(leans, (-0.5, 0.5)), len(leans))


def judge_agreement(rows: Judged, judge: Judge) -> Agreement:
    said = [(gold.label, label_of(result, judge.pairwise)) for gold, result in rows]
    on_levels = all(label is None or label.isdecimal() for pair in said for label in pair)
    if not on_levels and not judge.pairwise:
        said = [(_pass_word(gold, judge), _pass_word(label, judge)) for gold, label in said]
    return agreement_of(
        {"gold": [gold for gold, _ in said], "judge": [label for _, label in said]},
        [gold.item.case.group for gold, _ in rows],
        pass_at=judge.rubric.pass_at if on_levels else None,
        severe=[gold.severe for gold, _ in rows],
        probabilities=[result.raw for _, result in rows] if judge.gives_probability else None,
    )


def _pass_word(label: str | None, judge: Judge) -> str | None:
    return label and ("pass" if label_score(label, judge) else "fail")


def people_agreement(rows: Sequence[Gold], judge: Judge, decisive: bool = False) -> Agreement | None:
    """Of each row's first two labels. With `decisive`, on what the gate uses: pass or fail, rather than levels."""
    given = [(gold, [label for _, label in gold.people if label]) for gold in rows]
    double = [(gold, labels) for gold, labels in given if len(labels) >= 2]
    if not double:
        return None
    plain = decisive and not judge.pairwise
    columns = {
        str(k + 1): [_pass_word(labels[k], judge) if plain else labels[k] for _, labels in double] for k in (0, 1)
    }
    found = agreement_of(dict(columns), [gold.item.case.group for gold, _ in double])
    return structs.replace(found, failure_recall=None, false_alarms=None)


def compare(rows: Judged, other: str, others: Judged) -> Comparison:
    gains = [
        (gold.item.case, (ours.score == gold.score) - (theirs.score == gold.score))
        for (gold, ours), (_, theirs) in zip(rows, others, strict=True)
    ]
    return Comparison(
        other,
        mean_with_unknowns(((case.group, gain) for case, gain in gains), (-1, 1)),
        [case.id for case, gain in gains if gain > 0],
        [case.id for case, gain in gains if gain < 0],
    )


def error_overlaps(rows: Judged, judge: Judge) -> list[ErrorOverlap]:
    names = [provider.spec.name or provider.spec.python or str(k + 1) for k, provider in enumerate(judge.providers)]
    overlaps = []
    for pair in combinations(range(len(names)), 2) if judge.spec.panel else ():
        table = np.zeros((2, 2))
        for gold, result in rows:
            if result.votes and None not in (votes := [result.votes[member] for member in pair]):
                table[int(votes[0] != gold.score), int(votes[1] != gold.score)] += 1
        expected, phi = table[1].sum() * table[:, 1].sum() / max(table.sum(), 1), float(statistics.correlation(table))
        overlaps.append(
            ErrorOverlap(
                (names[pair[0]], names[pair[1]]), int(table[1, 1]), float(expected), None if np.isnan(phi) else phi
            )
        )
    return overlaps
