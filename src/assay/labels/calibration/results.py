"""What calibrating, probing and checking for drift return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from assay.gate.reasons import what_a_citation_needs
from assay.judges.certificates.admission import Requirement, overall_outcome
from assay.judges.certificates.model import EXIT_CODES, Certificate, Effect, Outcome
from assay.labels.calibration.agreement import Agreement
from assay.records.messages import t
from assay.records.phrases import Wording
from assay.records.report import Calls, Estimate
from assay.records.results import Unknown

CERTIFIED: tuple[Outcome, ...] = ("qualified", "flags")
"""The outcomes that earn a certificate."""


class Disagreement(Struct, frozen=True):
    id: str
    input: str
    answers: list[str]
    gold: str
    judge: str
    """The judge's label, or why it gave none."""
    reason: str
    severe: bool
    phrase: Wording


class JudgeComparison(Struct, frozen=True):
    """Two judges on the same labels. `gain` is in the share of labels matched; unknown matches none."""

    other: str
    gain: Estimate
    only_this_right: list[str]
    only_other_right: list[str]


class ErrorOverlap(Struct, frozen=True):
    """How often two members of a panel err together. If they often do, they add little to each other."""

    members: tuple[str, str]
    both_wrong: int
    expected_if_independent: float
    correlation: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Calibration:
    """How a judge did against people's labels, and whether that earned it a certificate."""

    outcome: Outcome
    certificate: Certificate
    certificate_path: Path | None
    """The path is set only if the judge earned a certificate."""
    requirements: list[Requirement]
    objections: list[str]
    """Why this gold set cannot certify any judge."""
    objection_phrases: list[Wording]
    tuned_on: int
    """Disagreements that an edit of the rubric has since removed. They still count as errors."""
    groups: int
    """The independent groups that the certificate's labels come from."""
    chosen: int
    """Rows that were picked or tuned on. Where there are any others, they enter none of the figures."""
    agreement: Agreement
    people: Agreement | None
    weak_slices: list[str]
    untested_columns: list[str]
    unknown_causes: dict[str, int]
    disagreements: list[Disagreement]
    disagreements_path: Path | None
    comparison: JudgeComparison | None
    panel: list[ErrorOverlap]
    calls: Calls
    report_path: Path

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]

    @property
    def unusable_replies(self) -> str:
        """What the judge's replies lacked, if flawed citations may be why it earned no certificate."""
        flawed = [one for one in self.disagreements if one.judge == Unknown.INVALID_CITATION]
        if not flawed or self.outcome in CERTIFIED:
            return ""
        return t(
            "Replies that could not be used: {count}, as on {id} ({finding}). {needs} "
            "Their labels did not count, so fix this before you label more.",
            count=len(flawed),
            id=flawed[0].id,
            finding=flawed[0].phrase,
            needs=what_a_citation_needs(),
        )

    def __repr__(self) -> str:
        unmet = [str(need.problem) for need in self.requirements if need.outcome != "qualified"]
        counts = t("Labels: {rows}; disagreements: {count}.", rows=self.agreement.rows, count=len(self.disagreements))
        found = [counts, self.unusable_replies, *self.objections, *unmet, t("Report: {path}", path=self.report_path)]
        return f"<Calibration of {self.certificate.judge}, {self.outcome}: {' '.join(filter(None, found))}>"


class Probe(Struct, frozen=True, kw_only=True):
    judge: str
    identity: dict[str, Any]
    at: str
    effects: list[Effect]
    win_rate: float | None = None
    length_controlled_win_rate: float | None = None
    same_verdict_throughout: bool = False
    certified: bool = False
    """Whether the judge held a certificate when it was probed."""

    @property
    def outcome(self) -> Outcome:
        return overall_outcome(
            [*(effect.outcome for effect in self.effects), "undecided" if self.same_verdict_throughout else None]
        )

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]


class SliceDrift(Struct, frozen=True, kw_only=True):
    """The changes in one slice, as new minus old and paired by sentinel."""

    name: str
    cases: int
    changed: Estimate
    errors: Estimate | None
    coverage: Estimate
    drifted: bool


class Drift(Struct, frozen=True, kw_only=True):
    judge: str
    against: str | None
    at: str
    outcome: Literal["stable", "drifted", "recorded", "undecided"]
    """`recorded` is a first run. It is `undecided` if every sentinel got the same verdict, then and now."""
    migration: dict[str, dict[str, int]] = {}
    """The number of sentinels, by their old label and then their new one."""
    slices: list[SliceDrift] = []
    """The first entry covers all sentinels together."""
    version_changes: list[str] = []
    suspended: list[str] | None = None
    """The suspended slices. An empty list means all of them, and None that no certificate was touched."""

    @property
    def exit_code(self) -> int:
        return {"stable": 0, "drifted": 1, "recorded": 3, "undecided": 3}[self.outcome]
