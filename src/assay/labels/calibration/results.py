"""What calibrating, probing and checking for drift return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from assay.judges.certificates.admission import Requirement, overall_outcome
from assay.judges.certificates.model import EXIT_CODES, Certificate, Effect, Outcome
from assay.labels.calibration.agreement import Agreement
from assay.labels.calibration.disagreements import Disagreement
from assay.labels.calibration.measuring import Comparison, ErrorOverlap
from assay.records.report import Calls, Estimate


@dataclass(frozen=True, kw_only=True)
class Calibration:
    outcome: Outcome
    certificate: Certificate
    certificate_path: Path | None
    """Set only when the judge qualified."""
    requirements: list[Requirement]
    objections: list[str]
    """Why this gold set cannot certify any judge."""
    tuned_on: int
    """Disagreements that an edit of the rubric has since removed. They still count as errors."""
    agreement: Agreement
    people: Agreement | None
    weak_slices: list[str]
    untested_columns: list[str]
    unknown_causes: dict[str, int]
    disagreements: list[Disagreement]
    disagreements_path: Path | None
    comparison: Comparison | None
    panel: list[ErrorOverlap]
    calls: Calls
    report_path: Path

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]


class Probe(Struct, frozen=True, kw_only=True):
    judge: str
    identity: dict[str, Any]
    at: str
    effects: list[Effect]
    win_rate: float | None = None
    length_controlled_win_rate: float | None = None
    same_verdict_throughout: bool = False

    @property
    def outcome(self) -> Outcome:
        return overall_outcome(
            [*(effect.outcome for effect in self.effects), "undecided" if self.same_verdict_throughout else None]
        )

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]


class SliceDrift(Struct, frozen=True, kw_only=True):
    """Changes are new minus old, paired by sentinel."""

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
    """Counts by old label, then by new."""
    slices: list[SliceDrift] = []
    """The first is all sentinels together."""
    version_changes: list[str] = []
    suspended: list[str] | None = None
    """The slices suspended, empty for all; None if no certificate was touched."""

    @property
    def exit_code(self) -> int:
        return {"stable": 0, "drifted": 1, "recorded": 3, "undecided": 3}[self.outcome]
