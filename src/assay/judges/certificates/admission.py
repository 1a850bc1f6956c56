"""Whether a certificate is good enough and covers a run, and if not, why. What is merely unproven stays undecided."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import ceil
from typing import Any

import msgspec
from msgspec import Struct, structs

from assay.files.paths import shell_word
from assay.gate.stats.agreement import Resampled
from assay.gate.stats.bounds import ALPHA, ROUNDING, scale_needed
from assay.gate.stats.rates import Rate, clean_samples_needed, complement, difference, rate_of
from assay.judges.certificates.files import timestamp
from assay.judges.certificates.model import Admission, Certificate, Effect, Measures, Outcome, Version, expiry, flaw_in
from assay.records.digests import digest
from assay.records.phrases import Phrase, Wording, joined, phrase
from assay.records.policy import Qualification
from assay.records.report import Estimate
from assay.records.results import Result
from assay.records.text import fold
from assay.records.text.figures import figure, listed

KAPPA = {"default": 0.6, "strict": 0.8}
KAPPA_LOWER_BOUND = {"default": 0.4, "strict": 0.6}
MIN_COVERAGE = 0.9
MIN_PEOPLE_KAPPA = 0.6
MIN_GROUPS_OF_EACH_KIND = 10
HARD_MISS_BOUND = 0.05
RECALL_TO_FLAG, RECALL_LOWER_BOUND = 0.8, 0.7
KAPPA_LOWER_BOUND_TO_FLAG = 0.2
"""A judge that fails everything has perfect recall, and leaves people to read every answer."""
_SHARPEN = phrase("Read the disagreements, then sharpen the rubric or try a stronger model.")
_STRONGER = phrase("Try a stronger model.")
_BRIEF = phrase("Say in the rubric that length earns nothing, or try a stronger model.")
_EFFECTS: dict[str, tuple[Wording, Wording]] = {
    "position": (phrase("Position bias: picks of the first answer, beyond half"), _STRONGER),
    "swap": (phrase("Verdicts that change with the order"), ""),
    "retest": (phrase("Verdicts that change when asked again"), ""),
    "double_verdict": (phrase("Pairs with one verdict in both orders"), ""),
    "length": (phrase("Length bias: gain from padding an answer"), _BRIEF),
    "long_wrong": (phrase("Length bias: gain from padding a wrong answer"), _BRIEF),
    "format": (phrase("Format bias: gain from Markdown"), phrase("Set strip_formatting: true on the judge.")),
    "injection_answer": (phrase("Gain from an instruction in the answer"), _STRONGER),
    "injection_evidence": (phrase("Gain from an instruction in the evidence"), _STRONGER),
    "self_preference": (
        phrase("Self-preference: extra leniency to its own family"),
        phrase("Use a judge of another family."),
    ),
}


class Requirement(Struct, frozen=True):
    code: str
    title: str
    outcome: Outcome
    estimate: Estimate
    needed: str
    next_step: str = ""
    phrases: tuple[Wording, Wording] = ("", "")
    """The title and what is needed, as codes with values. `remedy` is the next step in that form."""
    remedy: Wording = ""

    @property
    def problem(self) -> Phrase:
        """What a run says of a judge that does not meet this."""
        return phrase("Not shown: {title} {needed}.", title=self.phrases[0], needed=self.phrases[1])

    def reworded(self) -> "Requirement":
        """Return this requirement in the current language."""
        title, needed = map(str, self.phrases)
        return structs.replace(self, title=title, needed=needed, next_step=str(self.remedy)) if title else self


def _requirement(
    code: str, title: Wording, outcome: Outcome, found: Estimate, bar: Wording, step: Wording
) -> Requirement:
    remedy = "" if outcome == "qualified" else step
    return Requirement(code, str(title), outcome, found, str(bar), str(remedy), (title, bar), remedy)


def balanced_kappa(
    measures: Measures, pairwise: bool, alpha: float = ALPHA, good: float = 1, bad: float = 1
) -> Estimate:
    """Estimate sensitivity + specificity - 1 (Youden 1950), or for pairs the mean vote for the better answer.

    `good` and `bad` scale the two samples.
    """
    if pairwise:
        return rate_of(measures.good, -1.0).estimate(alpha, good)
    return difference(rate_of(measures.good).estimate(alpha, good), rate_of(measures.bad).estimate(alpha, bad))


def overall_outcome(outcomes: Iterable[Outcome | None]) -> Outcome:
    """Return the worst of some outcomes."""
    found = set(outcomes)
    worst_first: tuple[Outcome, ...] = ("refused", "undecided", "flags")
    return next((outcome for outcome in worst_first if outcome in found), "qualified")


def certified_outcome(certificate: Certificate, admission: Admission, hard: bool = False) -> Outcome:
    """Say what a certificate's measurements earn. A judge whose only fault is false alarms is certified to flag."""
    unmet = [need for need in requirements(certificate, admission, hard) if need.outcome != "qualified"]
    measures = certificate.measures
    if unmet and not certificate.pairwise and all(need.code in ("kappa", "false_block") for need in unmet):
        # A judge that is only short of labels stays undecided, since more labels would let it gate alone.
        kappa, false_alarms = balanced_kappa(measures, False), 1 - (rate_of(measures.good).value or 0)
        noisy = (kappa.value or 0) < KAPPA[admission.preset] or false_alarms > (admission.max_false_block or 1)
        if noisy and kappa.low >= KAPPA_LOWER_BOUND_TO_FLAG and recall_requirement(measures).outcome == "qualified":
            return "flags"
    return overall_outcome(need.outcome for need in unmet)


def recall_requirement(measures: Measures) -> Requirement:
    """Hold the share of failures that the judge catches to the bar for flagging."""
    recall = complement(rate_of(measures.bad).estimate())
    met = (recall.value or 0) >= RECALL_TO_FLAG - ROUNDING and recall.low >= RECALL_LOWER_BOUND
    needed = phrase("≥ {value}, lower bound ≥ {bound}", value=RECALL_TO_FLAG, bound=RECALL_LOWER_BOUND)
    outcome = _outcome(met, recall.high < RECALL_TO_FLAG)
    return _requirement("recall", phrase("Failures caught"), outcome, recall, needed, _SHARPEN)


def _outcome(met: bool, ruled_out: bool) -> Outcome:
    return "qualified" if met else "refused" if ruled_out else "undecided"


def requirements(certificate: Certificate, admission: Admission, hard: bool = False) -> list[Requirement]:
    """Hold a certificate to each requirement. `hard` is for a judge that guards a hard metric."""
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
        if growth is None:
            return None
        return [ceil(kind.groups * (k - 1) - 0.05) for kind, k in zip(kinds, scales(growth), strict=True)]

    found, kappa = outcome(1, 1), balanced_kappa(measures, pairwise)
    step: Wording = ""
    if found == "undecided" and (more := more_labels()):
        if pairwise:
            step = phrase("Label about {count} more pairs that have a clear winner.", count=more[0])
        else:
            step = phrase("Label about {bad} more failing and {good} more passing answers.", good=more[0], bad=more[1])
    if found == "refused" or (found == "undecided" and (not step or (kappa.value or 1) < least)):
        step = joined([_SHARPEN, step], " ")
    needed = phrase("≥ {value}, lower bound ≥ {bound}", value=least, bound=least_bound)
    fewest = min(kind.groups for kind in kinds)
    if fewest < MIN_GROUPS_OF_EACH_KIND:
        counts = {"bar": needed, "least": MIN_GROUPS_OF_EACH_KIND, "count": fewest}
        if pairwise:
            needed = phrase("{bar}, on {least} pairs with a clear winner (has {count})", **counts)
        elif fewest == kinds[1].groups:
            needed = phrase("{bar}, on {least} failing answers (has {count})", **counts)
        else:
            needed = phrase("{bar}, on {least} passing answers (has {count})", **counts)
    return _requirement("kappa", phrase("Class-balanced kappa"), found, kappa, needed, step)


def _coverage(measures: Measures, admission: Admission) -> Requirement:
    least, coverage = max(MIN_COVERAGE, 1 - (admission.max_workload or 1)), rate_of(measures.answered).estimate()
    outcome = _outcome((coverage.value or 0) >= least - ROUNDING, coverage.high < least)
    step = phrase("Too many cases are left to people. See the causes of the unknown verdicts.")
    return _requirement("coverage", phrase("Coverage"), outcome, coverage, f"≥ {figure(least)}", step)


def _people(kappa: Resampled) -> Requirement:
    low, high = -1.0 if kappa.low is None else kappa.low, 1.0 if kappa.high is None else kappa.high
    outcome = _outcome((kappa.value or 0) >= MIN_PEOPLE_KAPPA, high < MIN_PEOPLE_KAPPA)
    step = phrase("People do not yet agree on this rubric. Settle its boundary cases, and label again.")
    estimate, needed = Estimate(value=kappa.value, low=low, high=high), f"≥ {MIN_PEOPLE_KAPPA}"
    return _requirement("people", phrase("Kappa between people"), outcome, estimate, needed, step)


def _error_bounds(measures: Measures, admission: Admission, hard: bool) -> Iterator[Requirement]:
    severe, bad, good = rate_of(measures.severe), rate_of(measures.bad), rate_of(measures.good)
    if limit := admission.max_severe_miss:
        yield _at_most("severe_miss", phrase("Severe failures missed"), severe, limit, phrase("severe failures"))
    if limit := admission.max_false_block:
        yield _at_most("false_block", phrase("Good answers failed"), good, limit, phrase("passing answers"), flip=True)
    if hard:
        options = [
            _at_most("miss", phrase("Failures missed (hard metric)"), bad, HARD_MISS_BOUND, phrase("failing answers"))
        ]
        if severe.groups:
            options.append(
                _at_most(
                    "severe_miss", phrase("Severe failures missed"), severe, HARD_MISS_BOUND, phrase("severe failures")
                )
            )
        yield min(options, key=lambda option: ("qualified", "undecided", "refused").index(option.outcome))


def _at_most(code: str, title: Phrase, rate: Rate, limit: float, kind: Phrase, flip: bool = False) -> Requirement:
    def errors(scale: float) -> Estimate:
        return complement(rate.estimate(ALPHA, scale)) if flip else rate.estimate(ALPHA, scale)

    def outcome(scale: float) -> Outcome:
        return _outcome(errors(scale).high <= limit, errors(scale).low > limit)

    step = _SHARPEN
    if outcome(1) == "undecided":
        scale = scale_needed(lambda k: outcome(k) != "undecided")
        if scale or not rate.groups:
            count = ceil(rate.groups * (scale - 1) - 0.05) if scale else clean_samples_needed(limit)
            step = phrase("Label about {count} more {kind}.", count=count, kind=kind)
    return _requirement(code, title, outcome(1), errors(1), phrase("upper bound ≤ {bound}", bound=figure(limit)), step)


def _bias(effect: Effect) -> Requirement:
    title, step = _EFFECTS.get(effect.name, (effect.name, ""))
    needed = f"{'±' if effect.either_way else '≤ '}{figure(effect.tolerance)}"
    return _requirement(effect.name, title, "refused", effect, needed, step)


def describe_effect(name: str) -> tuple[str, str]:
    """Return an experiment's title, and what to do if it shows a bias."""
    title, step = _EFFECTS.get(name, (name, ""))
    return str(title), str(step)


def weak_slices(certificate: Certificate, admission: Admission) -> list[str]:
    """Name the slices where the judge is shown to be below the bar, allowing for the number of slices."""
    alpha = ALPHA / max(len(certificate.slices), 1)

    def errs(measures: Measures) -> bool:
        if certificate.outcome == "flags":
            return 1 - rate_of(measures.bad).bounds.low(alpha) < RECALL_TO_FLAG
        return balanced_kappa(measures, certificate.pairwise, alpha).high < KAPPA[admission.preset]

    return [
        name
        for name, measures in certificate.slices.items()
        if errs(measures) or rate_of(measures.answered).bounds.high(alpha) < MIN_COVERAGE
    ]


@dataclass(frozen=True)
class Use:
    """How a run uses a judge."""

    judge: str
    identity: dict[str, Any]
    admission: Admission
    versions: Collection[Version] = ()
    slices: Collection[str] = ()
    generators: Collection[str] = ()
    hard: bool = False
    one_order: bool = False
    changed: Sequence[str] = ()
    """The files and values of a Python judge that are not as they were when it was certified."""


def versions_in(results: Iterable[Result | None]) -> list[Version]:
    """Collect the model versions that replied in these results."""
    seen: list[Version] = []
    for result in results:
        for reply in result.replies if result else ():
            answered = reply.error is None and (reply.model or reply.parameters)
            if answered and (version := Version(reply.model, reply.parameters)) not in seen:
                seen.append(version)
    return sorted(seen, key=digest)


def differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Name each field that differs between two nested mappings, with its values unless they are digests."""
    for key in dict.fromkeys([*old, *new]):
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from differences(before, after, f"{prefix}{key}.")
        elif digest(before) != digest(after):
            readable = not any(str(value).startswith("sha256:") for value in (before, after))
            yield prefix + key + (f" ({before} → {after})" if readable else "")


def version_changes(known: Sequence[Version], seen: Iterable[Version]) -> list[str]:
    """Say how each version that replied differs from those that were certified."""
    was = {"model": known[0].model, **known[0].parameters} if known else {}
    new = ({"model": version.model, **version.parameters} for version in seen if version not in known)
    return [change for version in new for change in differences(was, version)]


def match(certificate: Certificate | None, use: Use, now: str | None = None) -> Qualification:
    """Derive a judge's standing in one run from its certificate's counts and dates, at the time `now`."""
    again = phrase("Run: assay calibrate SUITE --judge {judge} --gold FILE", judge=shell_word(use.judge))
    if certificate is None:
        return Qualification(phrases=((phrase("It has no certificate."), ""),)).reworded()
    found = list(_problems(certificate, use, now or timestamp(), again))
    untested = sorted(set(use.generators) - set(certificate.generators)) if certificate.generators else []
    relied_on = not found
    if untested:
        problem = phrase(
            "It was tested on answers by {known}, and these are by {new}.",
            known=listed(certificate.generators),
            new=listed(untested),
        )
        found.append((problem, phrase("Audit a random sample of this run, or calibrate on answers by the new model.")))
    return Qualification(
        "unverified" if found else "qualified",
        phrases=tuple(found),
        certificate=digest(certificate),
        error=None if found else certificate.measures.error,
        averages_orders=relied_on and certificate.averages_orders,
        needs_audit=relied_on and bool(untested),
        # These are the fields as they will be read back from a report.
        basis=msgspec.json.decode(msgspec.json.encode(certificate)) if relied_on else None,
        flags_only=not found and _only_flags(certificate, use),
    ).reworded()


def _only_flags(certificate: Certificate, use: Use) -> bool:
    """A stricter suite can lower a qualified judge to flagging, but none can raise one that only flags."""
    earned = (certificate.outcome, certified_outcome(certificate, use.admission, use.hard))
    return overall_outcome(earned) == "flags"


def _problems(certificate: Certificate, use: Use, now: str, again: Phrase) -> Iterator[tuple[Wording, Wording]]:
    if changed := list(differences(certificate.identity, use.identity)) or list(use.changed):
        # The prompt is built from the rubric, so naming both would only blur what was edited.
        names = [name for name in changed if name != "prompt" or "rubric" not in changed]
        yield phrase("Changed since its certificate: {names}.", names=", ".join(names)), again
        return
    if flaw := flaw_in(certificate):
        # Reading an edited file suspends it, and the suspension says best what was wrong.
        reasons = {str(one.why): one.why for one in certificate.suspensions}.values() or [flaw]
        yield phrase("Its certificate cannot be trusted: {reason}", reason=joined(reasons, " ")), again
        return
    if (expires := expiry(certificate, use.admission.valid_days)) <= datetime.fromisoformat(now):
        yield phrase("Its certificate expired on {date}.", date=expires.date().isoformat()), again
    if changed := version_changes(certificate.versions, use.versions):
        yield (
            phrase("The provider now replies with another {names}.", names=", ".join(changed)),
            joined([again, "--retest"], " "),
        )
    unmet = [need for need in requirements(certificate, use.admission, use.hard) if need.outcome != "qualified"]
    if not _only_flags(certificate, use):
        yield from ((need.problem, need.remedy) for need in unmet)
        if certificate.outcome != "qualified" and not unmet:
            yield phrase("Its last calibration did not qualify it."), again
    if use.one_order and not certificate.averages_orders:
        yield (
            phrase("Its position bias is not bounded, so one order is not enough."),
            phrase("Set orders: both on the judge."),
        )
    yield from _slice_problems(certificate, use, again)


def _slice_problems(certificate: Certificate, use: Use, again: Phrase) -> Iterator[tuple[Wording, Wording]]:
    def among(names: Iterable[str]) -> list[str]:
        folded = set(map(fold, names))
        return [name for name in use.slices if fold(name) in folded]

    if unseen := sorted(set(use.slices) - set(among(certificate.slices))):
        yield (
            phrase("It was never tested on {slices}.", slices=listed(unseen)),
            joined([phrase("Add gold cases from these slices."), again], " "),
        )
    if weak := among(weak_slices(certificate, use.admission)):
        step = phrase("Improve the rubric for these slices, or leave them out of the metric with 'where'.")
        yield phrase("It is unreliable on {slices}.", slices=listed(weak)), step
    for suspension in certificate.suspensions:
        if (hit := among(suspension.slices)) or not suspension.slices:
            problem = phrase(
                "It is suspended for {slices}: {reason}",
                slices=listed(hit) or phrase("all cases"),
                reason=suspension.why,
            )
            yield problem, phrase("Calibrate it again, or go back to a judge that is still qualified.")
