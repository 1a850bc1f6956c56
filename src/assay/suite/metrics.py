"""One metric of a suite: checked against the rest of the suite, and built."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec import structs

from assay.checks.apply import on_field
from assay.checks.derived import Derived
from assay.checks.registry import Check, check_names, find_check, is_pure, options_type
from assay.checks.rules import safety
from assay.files.document import Document, Keys
from assay.files.tables import column_key
from assay.judges import Judge
from assay.records.digests import digest
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.policy import MetricPolicy, ThresholdKind, Thresholds
from assay.records.results import Side
from assay.records.rows import Case
from assay.suite.columns import Predicate, matching
from assay.suite.spec import Limits, MetricSpec, ProfileSpec
from assay.targets import TargetSpec


@dataclass(frozen=True)
class Metric:
    """A metric that is ready to score. It has a `check` or a `judge`, never both."""

    name: str
    policy: MetricPolicy
    check: Check | None = None
    judge: Judge | None = None
    field: str | None = None
    after: tuple[str, ...] = ()
    filters: tuple[Predicate, ...] = ()
    digest: str = ""
    entry: dict[str, Any] | None = None
    """Its keys in the suite, with text as it was typed. The metric can be built again from these."""
    suite_path: Path | None = None

    @property
    def pure(self) -> bool:
        """Whether it is a built-in check that runs none of the user's code, and so only computes."""
        return self.check is not None and is_pure(self.entry or {})

    def applies(self, case: Case) -> bool:
        return all(test(case) for test in self.filters)


def build_metric(name: str, given: dict[str, Any], judges: Mapping[str, Judge], document: Document) -> Metric:
    """Check a metric's keys and build it. Raises InputError with the place of any mistake."""
    at = ("metrics", name)
    common = {key: value for key, value in given.items() if key in MetricSpec.__struct_fields__}
    options = {key: value for key, value in given.items() if key not in common}
    spec = document.convert(common, MetricSpec, at)
    check, judge = None, None
    if spec.check is not None and spec.judge is None:
        check, options = _build_check(spec.check, options, document, at)
    else:
        document.check_keys(options, MetricSpec.__struct_fields__, at)
        if spec.check is not None or spec.judge is None:
            raise document.error(t("A metric needs exactly one of 'check' and 'judge'."), at)
        judge = find_judge(spec.judge, judges, document, (*at, "judge"))
    filters = (matching(spec.where) if spec.where else None, check.applies if check else None)
    entry = msgspec.to_builtins({key: getattr(spec, key) for key in common} | options)
    # A screen measures the same thing as a proof, so that their runs can be compared.
    limits = {*Limits.__struct_fields__, *(["basis"] if spec.basis == "screen" else [])}
    definition = [{key: value for key, value in entry.items() if key not in limits}, check and check.digest]
    policy = _build_policy(spec, check, judge, document, at)
    check = on_field(check, spec.field, policy.worst) if check and spec.field else check
    return Metric(
        name,
        policy,
        check,
        judge,
        spec.field,
        spec.after,
        tuple(filter(None, filters)),
        digest(repr(definition)),
        entry,
        document.path.resolve(),
    )


def find_judge(name: str, judges: Mapping[str, Judge], document: Document, at: Keys = ()) -> Judge:
    """Return the judge of this name, or raise InputError with the nearest name."""
    if not isinstance(name, str):
        raise InputError(t("Give the judge's name, which is its key under 'judges'."))
    if name not in judges:
        raise document.error(t("Unknown judge '{name}'. {hint}", name=name, hint=suggestion(name, judges)), at)
    return judges[name]


def _build_check(name: str, options: dict[str, Any], document: Document, at: Keys) -> tuple[Check, dict[str, Any]]:
    if (factory := find_check(name)) is None:
        raise document.error(
            t("Unknown check '{name}'. {hint}", name=name, hint=suggestion(name, check_names())), (*at, "check")
        )
    kind = options_type(factory)
    document.check_keys(options, (*kind.__struct_fields__, *MetricSpec.__struct_fields__), at)
    arguments = structs.asdict(document.convert(options, kind, at))
    if "folder" in inspect.signature(factory).parameters:
        arguments["folder"] = document.path.parent
    try:
        built = factory(**arguments)
    except (ValueError, InputError) as error:
        raise document.error(str(error), at) from error
    check = built if isinstance(built, Check) else Check(built)
    if not -1e100 < check.range[0] < check.range[1] < 1e100:
        raise document.error(t("A range is two numbers, the lower first."), (*at, "range"))
    return check, {key: arguments[key] for key in options}


def _build_policy(
    spec: MetricSpec, check: Check | None, judge: Judge | None, document: Document, at: Keys
) -> MetricPolicy:
    scorer, pairwise = check or judge, bool(judge and judge.pairwise)
    assert scorer
    scale = check.range if check else (-1.0 if pairwise else 0.0, 1.0)
    if pairwise and spec.hard:
        raise document.error(_only_compares(), (*at, "hard"))

    def thresholds(limits: Limits, where: Keys) -> Thresholds:
        given = {kind: value for kind in get_args(ThresholdKind) if (value := getattr(limits, kind)) is not None}
        sampled = limits is spec and spec.basis != "observed"
        for kind, value in given.items():
            if problem := _threshold_problem(kind, value, scale, pairwise, sampled):
                raise document.error(problem, (*where, kind))
        if given.get("min", scale[0]) > given.get("max", scale[1]):
            raise document.error(t("'min' is above 'max'."), where)
        return given

    slices = {
        column_key(column): {name: thresholds(limits, (*at, "slices", column, name)) for name, limits in own.items()}
        for column, own in spec.slices.items()
    }
    return MetricPolicy(
        thresholds(spec, at),
        slices,
        hard=spec.hard,
        basis=spec.basis,
        range=scale,
        judge=spec.judge,
        pairwise=pairwise,
        keep_disagreements=bool(judge and judge.spec.on_disagreement == "unknown"),
        layer=spec.layer or scorer.layer,
        aspect=spec.aspect or scorer.aspect,
    )


def in_profile(metric: Metric, name: str, profile: ProfileSpec, document: Document) -> Metric:
    """Return the metric with the basis and thresholds that a profile gives it. Raises InputError for a bad one."""
    policy, at = metric.policy, ("profiles", name, "thresholds", metric.name)
    given = msgspec.to_builtins(profile.thresholds.get(metric.name, {}))
    if given and (metric.entry or {}).get("check") in _SAFETY:
        raise document.error(_allows_no_failure(), at)
    basis = given.pop("basis", policy.basis if policy.basis == "observed" else profile.basis or policy.basis)
    thresholds = {kind: value for kind, value in (policy.thresholds | given).items() if value is not None}
    for kind, value in thresholds.items():
        if problem := _threshold_problem(kind, value, policy.range, policy.pairwise, basis != "observed"):
            raise document.error(problem, (*at, kind))
    if thresholds.get("min", policy.range[0]) > thresholds.get("max", policy.range[1]):
        raise document.error(t("'min' is above 'max'."), at)
    own = policy.thresholds.get("max_drop") if (policy.basis, basis) == ("screen", "interval") else None
    limit = own if own is not None and thresholds.get("max_drop", own) > own else policy.max_observed_drop
    changed = structs.replace(policy, basis=basis, thresholds=thresholds, max_observed_drop=limit)
    if changed.lower_is_better != policy.lower_is_better:
        raise document.error(t("A profile cannot change whether a higher or a lower score is better."), at)
    return replace(metric, policy=changed)


def _allows_no_failure() -> str:
    return t("A safety check reads the whole reply and allows no failure. Remove this key.")


def _threshold_problem(
    kind: ThresholdKind, value: float, scale: tuple[float, float], pairwise: bool, sampled: bool
) -> str | None:
    if pairwise and kind != "max_drop":
        return _only_compares()
    low, high = (0.0, 1.0 if pairwise else scale[1] - scale[0]) if kind == "max_drop" else scale
    if not low <= value <= high or value == (low if kind == "min" else high):
        return t(
            "{value} is out of range, or could never fail. It must lie between {low} and {high}; 5% is 0.05.",
            value=f"{value:g}",
            low=f"{low:g}",
            high=f"{high:g}",
        )
    if sampled and value == {"min": high, "max": low}.get(kind):
        return t("No sample can prove this. Use 'hard: true', or 'basis: observed'.")
    return None


def _only_compares() -> str:
    return t("A pairwise judge only compares, so its one threshold is 'max_drop'.")


_SAFETY = [check.__name__ for check in safety.CHECKS]


def hardened(name: str, given: dict[str, Any], document: Document) -> dict[str, Any]:
    """Return a metric's keys, with a safety check made hard. Any key that would weaken one is refused."""
    if given.get("check") not in _SAFETY:
        return given
    for key in ("hard", "min", "max", "max_drop", "slices", "after", "field"):
        if key in given and (key != "hard" or given[key] is not True):
            raise document.error(_allows_no_failure(), ("metrics", name, key))
    return given | {"hard": True}


def reads(metric: Metric) -> tuple[str, ...]:
    """Name the metrics whose results this one reads."""
    return (*metric.after, *(metric.check.of if isinstance(metric.check, Derived) else ()))


def check_derived(
    metrics: Mapping[str, Metric], repeats: int, targets: Mapping[Side, TargetSpec], document: Document
) -> None:
    """Refuse a derived metric whose inputs, repeats or prices the suite lacks."""
    earlier: list[str] = []
    for name, metric in metrics.items():
        at, check = ("metrics", name), metric.check
        late = [other for other in (name, *metric.after) if isinstance(metrics[other].check, Derived)]
        if late and (metric.after or metric.field):
            raise document.error(t("'{name}' is scored last, so it goes with no 'after' or 'field'.", name=late[0]), at)
        if isinstance(check, Derived):
            if stray := next((other for other in check.of if other not in earlier), None):
                problem = t(
                    "'{name}' is not an earlier rule metric whose best score is 1. {hint}",
                    name=stray,
                    hint=suggestion(stray, earlier),
                )
                raise document.error(problem, (*at, "of"))
            if check.least_repeats > repeats:
                raise document.error(t("This needs 'repeats' of at least {count}.", count=check.least_repeats), at)
            if unpriced := _unpriced(check, metrics, targets):
                raise document.error(t("The cost needs a 'price' for the model of '{name}'.", name=unpriced[0]), at)
        if check and metric.policy.best == 1:
            earlier.append(name)


def _unpriced(check: Derived, metrics: Mapping[str, Metric], targets: Mapping[Side, TargetSpec]) -> list[str]:
    sides = [side for side, target in targets.items() if check.priced and target.model and not target.price]
    judged = (metric for metric in metrics.values() if check.counts_judging)
    judges = [m.policy.judge or "" for m in judged if m.judge and not all(p.spec.price for p in m.judge.providers)]
    return [*sides, *judges]
