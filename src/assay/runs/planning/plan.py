"""Planning a run and showing the plan. It never scores the candidate, so thresholds are chosen before any result."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import ceil, floor
from pathlib import Path

import numpy as np
from msgspec import Struct

from assay.files.inputs import Inputs
from assay.files.spool import Spool
from assay.gate.stats.bounds import ALPHA, effective_size
from assay.gate.stats.looks import LOOKS
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.policy import MetricPolicy, Policy, Qualification, ThresholdKind
from assay.records.results import Side
from assay.records.rows import Passage, Prediction
from assay.records.text.figures import figure, listing
from assay.report.page import Mark, Page, Section
from assay.runs.inputs.dataset import Dataset, load_dataset
from assay.runs.inputs.saved import saved_predictions
from assay.runs.planning.power import GOOD_JUDGE, GOOD_PAIR_JUDGE, MOST_GROUPS, World
from assay.runs.planning.spending import ANSWER_TOKENS, VERDICT_TOKENS, Spending, generation, judging
from assay.runs.qualification import certificate_for
from assay.runs.record import META, RunRecord, load_record
from assay.runs.run import Run
from assay.runs.scoring.stopping import stops_early
from assay.store import Store, open_store
from assay.suite import Metric, Suite
from assay.suite.loading import SUITE_FILES
from assay.suite.sources import CONFIG_FILES, PathLike, suite_from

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
    """The chance of a PASS with nobody reading or, if the judge only flags, once people have confirmed its flags."""
    supported: float
    """The strictest threshold that these groups prove with the wanted power."""
    groups_needed: int | None
    """The groups that would prove this threshold with the wanted power."""
    screen: bool = False
    catches: float | None = None
    """For a screen: the drop that it would usually catch."""
    flags_only: bool = False
    power_after_confirming: float | None = None
    readings: int = 0
    """For a judge: the usual number of flagged answers in a run that needs reading."""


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

    def __repr__(self) -> str:
        from assay.report.terminal import page_text

        return page_text(plan_page(self))


def plan(
    suite: PathLike | Suite | Run,
    *,
    power: float = 0.8,
    expect: Mapping[str, float] | None = None,
    changed: float = USUAL_CHANGED,
    profile: str | None = None,
    store: PathLike | Store | None = None,
) -> Plan:
    """Work out what a run would cost and how likely it is to pass, without spending anything.

    `expect` gives a metric's true value; `changed` is the share of outcomes that differ from the baseline's.

    Given a run or its folder, it sizes that run's thresholds and cases, and leaves out the cost.

    >>> assay.plan("assay.yaml", expect={"facts": 0.97}).sizings[0].groups_needed
    """
    if not (0.5 <= power < 1 and 0 <= changed <= 1):
        raise InputError(t("The power lies between 0.5 and 1, and the changed share between 0 and 1."))
    expect = expect or {}
    if record := _record_of(suite):
        if profile not in (None, record.manifest.profile):
            raise InputError(t("A run is planned with the profile that it ran with. For another, give the suite."))
        return _plan_again(record, power, expect, changed)
    loaded = suite_from(suite, plan_only=True).with_profile(profile)
    _check_expected(expect, loaded.policy)
    with open_store(store, loaded.default_store) as opened:
        dataset = load_dataset(loaded)
        sides = {side: _predictions(loaded, side, dataset) for side in loaded.targets}
        inputs = Inputs(dataset.cases, sides["candidate"], sides.get("baseline"), dataset.evidence)
        judged, stored = judging(loaded, dataset, inputs, opened)
        spending, identical = [*generation(loaded, dataset), *judged], _identical_share(inputs)
    early = stops_early(loaded, dataset.index)
    judges = {name: _as_certified(loaded, name) for name in loaded.used_judges}
    sizings: list[Sizing] = []
    for name, metric in loaded.metrics.items():
        world = _world(metric.policy, judges, early, changed, identical)
        grouping = dataset.index.grouping(np.flatnonzero(dataset.applies[name]), loaded.spec.weights)
        sizings += _size(metric, world, round(effective_size(grouping.weights)), expect.get(name), power)
    return Plan(
        suite=loaded.name,
        cases=len(dataset.cases),
        power=power,
        changed=changed,
        spending=spending,
        stored_replies=stored,
        stops_early=early,
        sizings=sizings,
        uncertified=[name for name, judge in judges.items() if judge.error is None],
    )


def _record_of(given: PathLike | Suite | Run) -> RunRecord | None:
    """Return the record of a run or of a run's folder, or None for a suite."""
    if isinstance(given, Run):
        return given.record
    if not isinstance(given, str | os.PathLike):
        return None
    folder = Path(given)
    holds_suite = any((folder / name).exists() for name in (*SUITE_FILES, *CONFIG_FILES))
    return load_record(folder) if (folder / META).is_file() and not holds_suite else None


def _plan_again(record: RunRecord, power: float, expect: Mapping[str, float], changed: float) -> Plan:
    """Size a finished run's thresholds. It uses which cases each metric covered, and none of their scores."""
    _check_expected(expect, record.policy)
    early, identical = record.look is not None, _identical_share(record.inputs)
    sizings: list[Sizing] = []
    for name, policy in record.policy.metrics.items():
        covered = np.flatnonzero([result is not None for result in record.columns[name].candidate])
        groups = round(effective_size(record.index.grouping(covered, record.policy.weights).weights))
        world = _world(policy, record.judges, early, changed, identical)
        sizings += _size(Metric(name, policy), world, groups, expect.get(name), power)
    return Plan(
        suite=record.name,
        cases=len(record.inputs),
        power=power,
        changed=changed,
        spending=[],
        stored_replies=0,
        stops_early=early,
        sizings=sizings,
        uncertified=[name for name, judge in record.judges.items() if judge.error is None],
    )


def _check_expected(expect: Mapping[str, float], policy: Policy) -> None:
    for name, value in expect.items():
        if name not in policy.metrics:
            raise InputError(t("Unknown metric '{name}'. {hint}", name=name, hint=suggestion(name, policy.metrics)))
        if not (scale := policy.metrics[name].range)[0] <= value <= scale[1]:
            raise InputError(t("{value} is not a score from {low} to {high}", value=value, low=scale[0], high=scale[1]))


def _world(
    policy: MetricPolicy, judges: Mapping[str, Qualification], early: bool, changed: float, identical: float
) -> World:
    judge = judges.get(policy.judge or "", Qualification())
    error = (judge.error or (GOOD_PAIR_JUDGE if policy.pairwise else GOOD_JUDGE)) if policy.judge else None
    alpha = LOOKS[-1].alpha if early and policy.may_stop_early else ALPHA
    return World(0.0, min(changed, 1 - identical), identical, policy.pairwise, error, alpha, judge.flags_only)


def _predictions(suite: Suite, side: Side, dataset: Dataset) -> Spool[Prediction]:
    """Read saved predictions or, for a live target, make stand-ins of a usual length."""
    if not suite.targets[side].live:
        return saved_predictions(suite, side, dataset, [])
    filler = "x" * 4 * ANSWER_TOKENS
    evidence = (Passage("E1", filler),)
    needs_tools = any(judge.rubric.needs_tools for judge in suite.used_judges.values())
    calls = [{"name": "tool", "result": filler}] if needs_tools else None
    stand_ins = (
        Prediction(case.id, f"{side} {case.id} {filler}", None if case.contexts else evidence, calls)
        for case in dataset.cases
    )
    return Spool.of(Prediction, stand_ins)


def _content(prediction: Prediction) -> object:
    return prediction.answer, prediction.retrieved, prediction.tool_calls, prediction.extra


def _identical_share(inputs: Inputs) -> float:
    pairs = zip(inputs.candidate, inputs.baseline or (), strict=False)
    return sum(_content(ours) == _content(theirs) for ours, theirs in pairs) / len(inputs)


def _as_certified(suite: Suite, judge: str) -> Qualification:
    certificate = certificate_for(suite, judge)
    if certificate is None or certificate.outcome not in ("qualified", "flags"):
        return Qualification()
    return Qualification("qualified", error=certificate.measures.error, flags_only=certificate.outcome == "flags")


def _size(metric: Metric, shared: World, groups: int, expected: float | None, power: float) -> Iterator[Sizing]:
    policy = metric.policy
    (low, high), simulated = policy.range, min(groups, MOST_GROUPS)
    width = 1.0 if policy.pairwise else high - low
    for kind, threshold in policy.thresholds.items() if policy.basis != "observed" else ():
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
        screen = policy.basis == "screen"
        forecast = world.forecast(simulated, least, policy.basis) if screen or world.judge else None
        if forecast:
            chance = forecast.confirmed if world.flags_only else forecast.first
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
            screen=screen,
            catches=forecast.catches * width if forecast and forecast.catches else None,
            flags_only=world.flags_only,
            power_after_confirming=forecast.confirmed if forecast and world.judge else None,
            readings=round(forecast.readings * groups / simulated) if forecast else 0,
        )


def plan_page(plan: Plan) -> Page:
    """Describe a plan as a page."""
    sides = {"candidate": t("Candidate"), "baseline": t("Baseline")}
    spending = [
        [
            sides.get(part.name, part.name),
            f"{part.calls:,}",
            f"{part.input_tokens:,}",
            f"{part.output_tokens:,}",
            t("no price") if part.cost is None else f"{part.cost:,.2f}",
        ]
        for part in plan.spending
    ]
    notes = []
    if spending:
        notes.append(
            t("Assumed: {answer} tokens an answer, {verdict} a verdict.", answer=ANSWER_TOKENS, verdict=VERDICT_TOKENS)
        )
    if plan.stored_replies:
        notes.append(t("Replies already in the store, and not counted: {count}.", count=plan.stored_replies))
    if plan.stops_early:
        notes.append(t("That is with every case judged. A clear result stops early, at as little as a tenth."))
    headers = ["", t("Threshold"), t("Assumed"), t("Groups"), t("Chance of PASS"), t("Groups needed"), t("Supported")]
    costs = ["", t("Calls"), t("Tokens in"), t("Tokens out"), t("Cost")]
    sizings = [_row(sizing, plan.power) for sizing in plan.sizings]
    sections = [
        Section(t("Spending"), costs, spending, notes, range(1, 5), 100),
        Section(t("Power"), headers, sizings, list(_assumptions(plan)), range(2, 7), 100),
        Section(t("Next step"), notes=[_advice(one, plan.power) for one in plan.sizings if one.power < plan.power]),
    ]
    sentence = t(
        "{cases} cases, {calls} model calls at most. Nothing has been spent.",
        cases=plan.cases,
        calls=sum(part.calls for part in plan.spending),
    )
    return Page(None, t("Plan for {suite}", suite=plan.suite), sentence, sections)


def _row(sizing: Sizing, power: float) -> list[object]:
    return [
        sizing.metric,
        f"{sizing.kind}: {sizing.threshold:g}",
        t("no change") if sizing.kind == "max_drop" else figure(sizing.expected, sizing.range),
        sizing.groups,
        Mark(f"{sizing.power:.0%}", "PASS" if sizing.power >= power else "REVIEW"),
        sizing.groups_needed or f"> {MOST_GROUPS}",
        f"{sizing.supported:g}",
    ]


def _assumptions(plan: Plan) -> Iterator[str]:
    if plan.sizings:
        yield t(
            "Sized to pass {power} of the time, with up to {changed} of outcomes differing from the baseline. "
            "Change that with --power, --changed and --expect METRIC=VALUE.",
            power=f"{plan.power:.0%}",
            changed=f"{plan.changed:.0%}",
        )
    for sizing in plan.sizings:
        yield from _remarks(sizing, plan.power)
    if any(sizing.screen for sizing in plan.sizings):
        yield t("A screen is no proof. The last two columns say what a proof would need, and what it could show.")
    if plan.uncertified:
        yield t(
            "No certificate yet for {judges}: this assumes a good judge, calibrated on 200 labels.",
            judges=listing(plan.uncertified),
        )


def _remarks(sizing: Sizing, power: float) -> Iterator[str]:
    subject = f"{sizing.metric} ({sizing.kind})"
    if sizing.catches:
        drop = figure(sizing.catches, sizing.range)
        yield t("The screen of {metric} would usually catch a drop of {drop}.", metric=sizing.metric, drop=drop)
    if sizing.flags_only:
        yield t(
            "The judge of {metric} only flags, so its figures assume that people read up to about {count} answers.",
            metric=subject,
            count=sizing.readings,
        )
    elif sizing.power_after_confirming and sizing.power < min(power, sizing.power_after_confirming):
        yield t(
            "If people confirm the judge's flags, {metric} passes {chance} of the time, "
            "with up to about {count} answers to read.",
            metric=subject,
            chance=f"{sizing.power_after_confirming:.0%}",
            count=sizing.readings,
        )


def _advice(sizing: Sizing, power: float) -> str:
    ways = [t("set {kind}: {value}", kind=sizing.kind, value=f"{sizing.supported:g}")]
    if sizing.groups_needed and sizing.groups_needed > sizing.groups:
        ways.append(t("add {count} groups", count=sizing.groups_needed - sizing.groups))
    if (sizing.power_after_confirming or 0) >= power:
        ways.append(t("have people confirm the judge's flags"))
    return t("{metric} will often end in REVIEW. Do one of these: {ways}.", metric=sizing.metric, ways="; ".join(ways))
