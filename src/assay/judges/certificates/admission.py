"""Whether measurements are good enough. Refusal needs evidence too: what is merely unproven stays undecided."""

from collections.abc import Iterable, Iterator
from math import ceil

from msgspec import Struct

from assay.gate.stats.agreement import Resampled
from assay.gate.stats.bounds import ALPHA, ROUNDING, scale_needed
from assay.gate.stats.rates import Rate, clean_samples_needed, complement, difference, rate_of
from assay.judges.certificates.model import Admission, Certificate, Effect, Measures, Outcome
from assay.records.messages import t
from assay.records.report import Estimate
from assay.records.text.figures import figure

KAPPA = {"default": 0.6, "strict": 0.8}
KAPPA_LOWER_BOUND = {"default": 0.4, "strict": 0.6}
MIN_COVERAGE = 0.9
MIN_PEOPLE_KAPPA = 0.6
MIN_GROUPS_OF_EACH_KIND = 10
HARD_MISS_BOUND = 0.05


class Requirement(Struct, frozen=True):
    code: str
    title: str
    outcome: Outcome
    estimate: Estimate
    needed: str
    next_step: str = ""


def balanced_kappa(
    measures: Measures, pairwise: bool, alpha: float = ALPHA, good: float = 1, bad: float = 1
) -> Estimate:
    """Sensitivity + specificity - 1; for pairs, the mean vote for the better answer.

    `good` and `bad` scale the two samples.
    """
    if pairwise:
        return rate_of(measures.good, -1.0).estimate(alpha, good)
    return difference(rate_of(measures.good).estimate(alpha, good), rate_of(measures.bad).estimate(alpha, bad))


def overall_outcome(outcomes: Iterable[Outcome | None]) -> Outcome:
    found = set(outcomes)
    return "refused" if "refused" in found else "undecided" if "undecided" in found else "qualified"


def _outcome(met: bool, ruled_out: bool) -> Outcome:
    return "qualified" if met else "refused" if ruled_out else "undecided"


def requirements(certificate: Certificate, admission: Admission, hard: bool = False) -> list[Requirement]:
    """`hard` is for a judge that guards a hard metric."""
    measures = certificate.measures
    found = [kappa_requirement(measures, certificate.pairwise, admission), _coverage(measures, admission)]
    if certificate.people:
        found.append(_people(certificate.people))
    if not certificate.pairwise:
        found += _error_bounds(measures, admission, hard)
    # An unclear probe refuses nobody: forty sentinels can show a large bias, but seldom rule out a small one.
    return [*(_bias(effect) for effect in certificate.probes if effect.outcome == "refused"), *found]


def kappa_requirement(measures: Measures, pairwise: bool, admission: Admission) -> Requirement:
    """Hold the judge's class-balanced kappa to the bar, and say how many more labels would decide it."""
    least, least_bound = KAPPA[admission.preset], KAPPA_LOWER_BOUND[admission.preset]
    kinds = [rate_of(measures.good, -1.0)] if pairwise else [rate_of(measures.good), rate_of(measures.bad)]

    def outcome(*scales: float) -> Outcome:
        kappa = balanced_kappa(measures, pairwise, ALPHA, *scales)
        enough = all(kind.groups * scale >= MIN_GROUPS_OF_EACH_KIND for kind, scale in zip(kinds, scales, strict=False))
        return _outcome(enough and (kappa.value or 0) >= least and kappa.low >= least_bound, kappa.high < least)

    def more_labels() -> list[int] | None:
        """The fewest further labels of each kind that would decide, if they turn out like these."""
        if not all(kind.groups for kind in kinds):
            return [max(3 * MIN_GROUPS_OF_EACH_KIND - kind.groups, 0) for kind in kinds]
        fewest = min(kind.groups for kind in kinds)

        def scales(growth: float) -> list[float]:
            return [max(fewest * growth / kind.groups, 1.0) for kind in kinds]

        growth = scale_needed(lambda k: outcome(*scales(k)) != "undecided", most=2000 / fewest + 1)
        return (
            None
            if growth is None
            else [ceil(kind.groups * (k - 1) - 0.05) for kind, k in zip(kinds, scales(growth), strict=True)]
        )

    found, kappa, step = outcome(1, 1), balanced_kappa(measures, pairwise), ""
    if found == "undecided" and (more := more_labels()):
        if pairwise:
            step = t("Label about {count} more pairs that have a clear winner.", count=more[0])
        else:
            step = t("Label about {bad} more failing and {good} more passing answers.", good=more[0], bad=more[1])
    if found == "refused" or (found == "undecided" and (not step or (kappa.value or 1) < least)):
        step = " ".join(
            filter(None, [t("Read the disagreements, then sharpen the rubric or try a stronger model."), step])
        )
    needed = t("≥ {value}, lower bound ≥ {bound}", value=least, bound=least_bound)
    return Requirement("kappa", t("Class-balanced kappa"), found, kappa, needed, step)


def _coverage(measures: Measures, admission: Admission) -> Requirement:
    least, coverage = max(MIN_COVERAGE, 1 - (admission.max_workload or 1)), rate_of(measures.answered).estimate()
    outcome = _outcome((coverage.value or 0) >= least - ROUNDING, coverage.high < least)
    step = t("Too many cases are left to people. See the causes of the unknown verdicts.")
    return Requirement(
        "coverage", t("Coverage"), outcome, coverage, f"≥ {figure(least)}", step * (outcome != "qualified")
    )


def _people(kappa: Resampled) -> Requirement:
    low, high = -1.0 if kappa.low is None else kappa.low, 1.0 if kappa.high is None else kappa.high
    outcome = _outcome((kappa.value or 0) >= MIN_PEOPLE_KAPPA, high < MIN_PEOPLE_KAPPA)
    step = t("People do not yet agree on this rubric. Settle its boundary cases, and label again.")
    estimate, needed = Estimate(value=kappa.value, low=low, high=high), f"≥ {MIN_PEOPLE_KAPPA}"
    return Requirement("people", t("Kappa between people"), outcome, estimate, needed, step * (outcome != "qualified"))


def _error_bounds(measures: Measures, admission: Admission, hard: bool) -> Iterator[Requirement]:
    severe, bad, good = rate_of(measures.severe), rate_of(measures.bad), rate_of(measures.good)
    if limit := admission.max_severe_miss:
        yield _at_most("severe_miss", t("Severe failures missed"), severe, limit, t("severe failures"))
    if limit := admission.max_false_block:
        yield _at_most("false_block", t("Good answers failed"), good, limit, t("passing answers"), flip=True)
    if hard:
        options = [_at_most("miss", t("Failures missed (hard metric)"), bad, HARD_MISS_BOUND, t("failing answers"))]
        if severe.groups:
            options.append(
                _at_most("severe_miss", t("Severe failures missed"), severe, HARD_MISS_BOUND, t("severe failures"))
            )
        yield min(options, key=lambda option: ("qualified", "undecided", "refused").index(option.outcome))


def _at_most(code: str, title: str, rate: Rate, limit: float, kind: str, flip: bool = False) -> Requirement:
    def errors(scale: float) -> Estimate:
        return complement(rate.estimate(ALPHA, scale)) if flip else rate.estimate(ALPHA, scale)

    def outcome(scale: float) -> Outcome:
        return _outcome(errors(scale).high <= limit, errors(scale).low > limit)

    step = (
        ""
        if outcome(1) == "qualified"
        else t("Read the disagreements, then sharpen the rubric or try a stronger model.")
    )
    if outcome(1) == "undecided":
        scale = scale_needed(lambda k: outcome(k) != "undecided")
        if scale or not rate.groups:
            count = ceil(rate.groups * (scale - 1) - 0.05) if scale else clean_samples_needed(limit)
            step = t("Label about {count} more {kind}.", count=count, kind=kind)
    return Requirement(code, title, outcome(1), errors(1), t("upper bound ≤ {bound}", bound=figure(limit)), step)


def _bias(effect: Effect) -> Requirement:
    title, step = describe_effect(effect.name)
    needed = f"{'±' if effect.either_way else '≤ '}{figure(effect.tolerance)}"
    return Requirement(effect.name, title, "refused", effect, needed, step)


def describe_effect(name: str) -> tuple[str, str]:
    """An experiment's title, and what to do if it shows a bias."""
    stronger = t("Try a stronger model.")
    brief = t("Say in the rubric that length earns nothing, or try a stronger model.")
    return {
        "position": (t("Position bias: picks of the first answer, beyond half"), stronger),
        "swap": (t("Verdicts that change with the order"), ""),
        "retest": (t("Verdicts that change when asked again"), ""),
        "double_verdict": (t("Pairs with one verdict in both orders"), ""),
        "length": (t("Length bias: gain from padding an answer"), brief),
        "long_wrong": (t("Length bias: gain from padding a wrong answer"), brief),
        "format": (t("Format bias: gain from Markdown"), t("Set strip_formatting: true on the judge.")),
        "injection_answer": (t("Gain from an instruction in the answer"), stronger),
        "injection_evidence": (t("Gain from an instruction in the evidence"), stronger),
        "self_preference": (
            t("Self-preference: extra leniency to its own family"),
            t("Use a judge of another family."),
        ),
    }.get(name, (name, ""))


def weak_slices(certificate: Certificate, admission: Admission) -> list[str]:
    """Slices where the judge is demonstrably below the bar, allowing for the number of slices looked at."""
    alpha = ALPHA / max(len(certificate.slices), 1)
    return [
        name
        for name, measures in certificate.slices.items()
        if balanced_kappa(measures, certificate.pairwise, alpha).high < KAPPA[admission.preset]
        or rate_of(measures.answered).bounds.high(alpha) < MIN_COVERAGE
    ]
