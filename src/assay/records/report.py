"""The shape of report.json and run_meta.json."""

from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct, structs

from assay.records.phrases import Phrase, Wording
from assay.records.policy import Aspect, Basis, Cause, Mode, Policy, Qualification, ThresholdKind
from assay.records.results import Side

Unit = Literal["ms", "cost"]
"""A result with one of these as its label holds the quantity in `raw`."""


class Quantile(Struct, frozen=True):
    """`value` is over known cases. A bound is None where the cases cannot set one."""

    value: float | None
    low: float | None
    high: float | None


class Measure(Struct, frozen=True):
    metric: str
    side: Side
    unit: Unit
    known: int
    unknown: int
    mean: float | None
    p50: Quantile
    p95: Quantile


def quantity(value: float | None, unit: Unit) -> str:
    """Write a latency or a cost for people to read."""
    if value is None:
        return "?"
    if unit == "ms":
        return f"{value:,.0f} ms" if value >= 10 else f"{value:.1f} ms"
    return f"{Decimal(f'{value:.4g}'):f}"


FORMAT_VERSION = 1

Verdict = Literal["PASS", "BLOCK", "REVIEW"]
SecondChance = Literal["confirm", "audit"]
EXIT_CODES: dict[Verdict, int] = {"PASS": 0, "BLOCK": 1, "REVIEW": 3}


class Estimate(Struct, frozen=True, kw_only=True):
    """`value` is over known results; `low` and `high` count unknowns at worst and at best."""

    value: float | None
    low: float
    high: float

    def summary(self, style: str) -> str:
        """Write the value and its bounds in this number format, as in `0.9 [0.82, 0.95]`."""
        value = "-" if self.value is None else format(self.value, style)
        return f"{value} [{self.low:{style}}, {self.high:{style}}]"


class Change(Estimate, frozen=True, kw_only=True):
    """Candidate minus baseline, paired by case, with the four-cell flip table."""

    baseline: float | None = None
    fixed: list[str] = []
    regressed: list[str] = []
    stable_pass: int = 0
    stable_fail: int = 0
    unknown: int = 0


class ThresholdResult(Struct, frozen=True, kw_only=True):
    """One threshold against the bounds that decide it. For `max_drop` the bounds are on the gain over the baseline."""

    kind: ThresholdKind
    threshold: float
    verdict: Verdict
    low: float
    high: float
    more_groups: int | None = None
    """About how many more groups like these would settle it; None if no practical number would."""
    settled_by_unknowns: bool = False
    """It would pass if its unknown results turned out like the known ones."""
    settled_by_audit: bool = False
    """It would be decided if people bore the judge out."""
    shown_worse: bool = False
    """The sign-flip test shows the candidate worse than the baseline. It is run only where it could matter."""
    screened: bool = False
    """It passed a screen, and was not proved."""
    catches: float | None = None
    """For a screen: about the least drop that these cases would stop four times in five."""


class SliceReport(Estimate, frozen=True, kw_only=True):
    column: str
    name: str
    verdict: Verdict | None
    cases: int
    groups: int
    unknown: int
    change: Estimate | None = None
    thresholds: list[ThresholdResult] = []


class MetricReport(Estimate, frozen=True, kw_only=True):
    verdict: Verdict | None
    """None for a metric that is reported only."""
    cases: int
    groups: int
    unknown: int
    coverage: float
    basis: Basis = "interval"
    change: Change | None = None
    thresholds: list[ThresholdResult] = []
    slices: list[SliceReport] = []
    unknown_causes: dict[str, int] = {}
    unknown_ids: list[str] = []
    baseline_errors: int = 0
    """How many of the unknown results are errors that the baseline gave. Counted since edition 3."""
    failed_outright: list[str] = []
    """Cases of a hard metric, or critical cases, whose failure is confirmed."""
    unresolved: list[str] = []
    """Such cases that a person still has to decide."""
    unexplained: list[str] = []
    judge_accepted: bool = True
    to_read: int = 0
    """How many of the judge's votes people would still have to read in its place. Counted since edition 3."""
    correction: str = "none"
    """The name of the estimator that allowed for the judge's error: "none", "certificate", "confirmed" or "audit"."""
    second_chance: SecondChance | None = None
    """How people's labels can decide this metric, which is fixed before any label."""
    worth_confirming: bool = False
    """It is in REVIEW, and reading the judge's flags could settle it."""
    uncorrected: float | None = None
    judge_coverage: float | None = None
    """The judge's own coverage, which no later review erases."""
    order_disagreements: int = 0
    reviewed: int = 0
    audited: int = 0
    not_judged: int = 0
    not_applicable: int = 0

    def __repr__(self) -> str:
        change = f", change {self.change.summary('+.3g')}" if self.change else ""
        verdict = f" {self.verdict}" if self.verdict else ""
        return f"<MetricReport{verdict}: {self.summary('.3g')}{change}, cases {self.cases}, unknown {self.unknown}>"


class Failures(Struct, frozen=True, kw_only=True):
    """The candidate's failures that have one cause."""

    cases: list[str]
    regressed: list[str]
    """Those of the cases where the baseline did better."""
    metrics: dict[str, int]


class Tally(Struct, frozen=True):
    passed: int
    failed: int
    unknown: int


class Grounding(Struct, frozen=True, kw_only=True):
    """Cases by column. A column that no metric measures has no tally."""

    metrics: dict[Aspect, list[str]]
    candidate: dict[Aspect, Tally]
    baseline: dict[Aspect, Tally] | None = None
    supported_but_wrong: list[str] = []


class ClaimTotals(Estimate, frozen=True, kw_only=True):
    """The share of claims that the judge found supported, not corrected for its errors."""

    claims: int
    supported: int
    contradicted: int
    unknown: int
    answers_without_claims: int


class Reason(Struct, frozen=True, kw_only=True):
    code: str
    verdict: Verdict
    metric: str | None = None
    message: str
    next_step: str
    cases: list[str] = []
    finding: Wording = ""
    """What was found on the first case. The message ends with it."""

    def __repr__(self) -> str:
        return f"<Reason {self.verdict} {self.code}: {self}>"

    def __str__(self) -> str:
        return f"{self.message} {self.next_step}"

    def with_finding(self, finding: Wording) -> "Reason":
        """Return this reason with what was found on its first case, if anything was."""
        if not finding:
            return self
        return structs.replace(self, message=f"{self.message} {self.cases[0]}: {finding}", finding=finding)


class Notice(Struct, frozen=True, omit_defaults=True):
    """Something that a reader should know beside the verdict."""

    code: str
    message: str
    phrase: Phrase | None = None

    @classmethod
    def of(cls, code: str, wording: Wording) -> "Notice":
        """Make a notice that can be worded again in another language."""
        return cls(code, str(wording), None if isinstance(wording, str) else wording)

    def reworded(self) -> "Notice":
        """Return this notice in the current language."""
        return Notice.of(self.code, self.phrase or self.message)


class Manifest(Struct, frozen=True, kw_only=True):
    """What a verdict is valid for, by digest."""

    assay_version: str
    commit: str | None = None
    build: str | None = None
    profile: str | None = None
    dataset: str
    candidate: str
    baseline: str | None = None
    evidence: str | None = None
    policy: str
    checks: dict[str, str] = {}
    rubrics: dict[str, str] = {}
    judges: dict[str, str] = {}
    certificates: dict[str, str] = {}
    files: dict[str, str] = {}
    """Every other file that the run read, by its path from the suite's folder."""


class Attempts(Struct, frozen=True):
    """How often this manifest has been run in this store, this run included."""

    number: int = 1
    retests: int = 0
    earlier_verdicts: list[Verdict] = []


class Calls(Struct):
    made: int = 0
    cached: int = 0
    retested: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    without_usage: int = 0


class Report(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    suite: str
    verdict: Verdict
    conclusion: str
    uncertified: bool = False
    """Judges were taken at their word."""
    screen: bool = False
    """Some metric was only screened, so a PASS is no proof."""
    shown: str = ""
    """What a screen did and did not show, in one sentence. The conclusion ends with it."""
    reasons: list[Reason]
    notices: list[Notice] = []
    metrics: dict[str, MetricReport]
    mode: Mode | None = None
    attribution: dict[Cause, Failures] = {}
    grounding: Grounding | None = None
    claims: dict[str, dict[Side, ClaimTotals]] = {}
    measures: list[Measure] = []
    judges: dict[str, Qualification] = {}
    policy: Policy
    look: int | None = None
    """The planned look at which judging ended; None if early stopping was off."""
    attempts: Attempts = Attempts()
    manifest: Manifest

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


class RunMeta(Struct, frozen=True, kw_only=True):
    """What differs between two runs of the same manifest, and the digest of every other file in the folder."""

    format_version: int = FORMAT_VERSION
    run_id: str
    created_at: str
    began_ns: int = 0
    """When the run began. Of two runs that share a folder, the one that began later stands."""
    language: Literal["en", "zh"]
    reviews: str | None = None
    """The id of the run that this one reviews."""
    suite_file: str | None = None
    """The path from this folder to the suite, so that a review can find the book of labels beside it."""
    suite: dict[str, Any]
    rubrics: dict[str, Any] = {}
    calls: Calls
    files: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"<RunMeta {self.run_id} of {self.created_at}>"
