"""Planning a run. It never scores the candidate for its figures, so thresholds are still chosen before any result."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import ceil, floor

import numpy as np
from msgspec import Struct

from assay.files.inputs import Inputs
from assay.files.spool import Spool
from assay.gate.stats.bounds import ALPHA, effective_size
from assay.gate.stats.looks import LOOKS
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.policy import ThresholdKind
from assay.records.qualification import JudgeError
from assay.records.results import Side
from assay.records.rows import Passage, Prediction
from assay.runs.inputs.dataset import Dataset, load_dataset
from assay.runs.inputs.predictions import saved_predictions
from assay.runs.planning.power import GOOD_JUDGE, GOOD_PAIR_JUDGE, MOST_GROUPS, World
from assay.runs.planning.spending import ANSWER_TOKENS, Spending, generation, judging
from assay.runs.qualification import certificate_for
from assay.runs.scoring.stopping import stops_early
from assay.store import Store, open_store
from assay.suite import Metric, Suite
from assay.suite.sources import PathLike, suite_from

USUAL_RATE = 0.95
USUAL_CHANGED = 0.10


class Sizing(Struct, frozen=True, kw_only=True):
    """One threshold, for a candidate that scores `expected`; for `max_drop`, one as good as the baseline."""

    metric: str
    kind: ThresholdKind
    threshold: float
    range: tuple[float, float]
    expected: float
    groups: int
    power: float
    supported: float
    """The strictest threshold that these groups clear with the wanted power."""
    groups_needed: int | None
    audit_labels: int | None = None
    """For a judge: the random audit of this run that would reach the wanted power, where the certificate does not."""


class Plan(Struct, frozen=True, kw_only=True):
    suite: str
    cases: int
    power: float
    changed: float
    spending: list[Spending]
    stored_replies: int
    stops_early: bool
    sizings: list[Sizing]
    uncertified: list[str]
    """Judges without a certificate, for which a good judge tested on 200 labels is assumed."""


def plan(
    suite: PathLike | Suite,
    *,
    power: float = 0.8,
    expect: Mapping[str, float] | None = None,
    changed: float = USUAL_CHANGED,
    profile: str | None = None,
    store: PathLike | Store | None = None,
) -> Plan:
    """Work out what a run would cost and how likely it is to pass, without spending anything.

    `expect` gives a metric's true value; `changed` is the share of outcomes that differ from the baseline's.

    >>> assay.plan("assay.yaml", expect={"facts": 0.97}).sizings[0].groups_needed
    """
    loaded = suite_from(suite).with_profile(profile)
    if not (0.5 <= power < 1 and 0 <= changed <= 1):
        raise InputError(t("The power lies between 0.5 and 1, and the changed share between 0 and 1."))
    for name, value in (expect or {}).items():
        if name not in loaded.metrics:
            raise InputError(t("Unknown metric '{name}'. {hint}", name=name, hint=suggestion(name, loaded.metrics)))
        if not (scale := loaded.metrics[name].policy.range)[0] <= value <= scale[1]:
            raise InputError(t("{value} is not a score from {low} to {high}", value=value, low=scale[0], high=scale[1]))
    with open_store(store, loaded.default_store) as opened:
        dataset = load_dataset(loaded)
        sides = {side: _predictions(loaded, side, dataset) for side in loaded.targets}
        inputs = Inputs(dataset.cases, sides["candidate"], sides.get("baseline"), dataset.evidence)
        judged, stored = judging(loaded, dataset, inputs, opened)
        spending, identical = [*generation(loaded, dataset), *judged], _identical_share(inputs)
    early = stops_early(loaded, dataset.index)
    errors = {name: _measured_error(loaded, name) for name in loaded.used_judges}
    sizings: list[Sizing] = []
    for name, metric in loaded.metrics.items():
        policy = metric.policy
        error = policy.judge and (errors[policy.judge] or (GOOD_PAIR_JUDGE if policy.pairwise else GOOD_JUDGE))
        alpha = LOOKS[-1].alpha if early and policy.may_stop_early else ALPHA
        world = World(0.0, min(changed, 1 - identical), identical, policy.pairwise, error or None, alpha)
        grouping = dataset.index.grouping(np.flatnonzero(dataset.applies[name]), loaded.spec.weights)
        sizings += _size(metric, world, round(effective_size(grouping.weights)), (expect or {}).get(name), power)
    return Plan(
        suite=loaded.name,
        cases=len(dataset.cases),
        power=power,
        changed=changed,
        spending=spending,
        stored_replies=stored,
        stops_early=early,
        sizings=sizings,
        uncertified=[name for name, error in errors.items() if error is None],
    )


def _predictions(suite: Suite, side: Side, dataset: Dataset) -> Spool[Prediction]:
    """Read saved predictions or, for a live target, make stand-ins of a usual length."""
    if not suite.targets[side].live:
        return saved_predictions(suite, side, dataset, [])
    filler = "x" * 4 * ANSWER_TOKENS
    evidence = (Passage("E1", filler),)
    stand_ins = (
        Prediction(case.id, f"{side} {case.id} {filler}", None if case.contexts else evidence) for case in dataset.cases
    )
    return Spool.of(Prediction, stand_ins)


def _content(prediction: Prediction) -> object:
    return prediction.answer, prediction.retrieved, prediction.tool_calls, prediction.extra


def _identical_share(inputs: Inputs) -> float:
    pairs = zip(inputs.candidate, inputs.baseline or (), strict=False)
    return sum(_content(ours) == _content(theirs) for ours, theirs in pairs) / len(inputs)


def _measured_error(suite: Suite, judge: str) -> JudgeError | None:
    certificate = certificate_for(suite, judge)
    return certificate.measures.error if certificate and certificate.outcome == "qualified" else None


def _size(metric: Metric, shared: World, groups: int, expected: float | None, power: float) -> Iterator[Sizing]:
    policy = metric.policy
    (low, high), simulated = policy.range, min(groups, MOST_GROUPS)
    width = 1.0 if policy.pairwise else high - low
    for kind, threshold in policy.thresholds.items() if policy.basis == "interval" else ():
        # Every threshold is turned into a floor on a scale from 0 (bad) to 1 (good).
        bad, sign = (high, -1) if kind == "max" or policy.lower_is_better else (low, 1)
        least = -threshold / width if kind == "max_drop" else sign * (threshold - bad) / width
        rate = max(USUAL_RATE, (1 + least) / 2) if expected is None else sign * (expected - bad) / width
        changed = shared.changed if policy.pairwise else min(shared.changed or 0, 2 * rate, 2 * (1 - rate))
        world = replace(shared, rate=rate, changed=changed)
        if kind != "max_drop":
            world = replace(world, changed=None, identical=0.0)
        bounds = world.lower_bounds(simulated)
        chance, cleared = float((bounds >= least).mean()), float(np.quantile(bounds, 1 - power, method="lower"))
        supported = -cleared * width if kind == "max_drop" else bad + sign * cleared * width
        yield Sizing(
            metric=metric.name,
            kind=kind,
            threshold=threshold,
            range=policy.range,
            expected=0.0 if kind == "max_drop" else bad + sign * rate * width,
            groups=groups,
            power=chance,
            supported=(floor if kind == "min" else ceil)(round(supported * 100, 6)) / 100,
            groups_needed=world.groups_needed(least, power),
            audit_labels=world.labels_needed(least, power, simulated) if world.judge and chance < power else None,
        )
