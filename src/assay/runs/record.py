"""Everything from which a run's report is derived."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import structs

from assay.files.inputs import Inputs
from assay.gate.index import CaseIndex
from assay.gate.reasons import conclude, explain, objections
from assay.gate.scores import collect_scores
from assay.gate.verdict import Decision, decide_results, worst_verdict
from assay.records.phrases import joined, phrase
from assay.records.policy import Policy
from assay.records.qualification import Qualification
from assay.records.report import Attempts, Calls, Manifest, Notice, Reason, Report
from assay.records.results import CaseResults, Column, Result, Review
from assay.report.cases import leaks_at
from assay.report.view import finding_phrase, main_cause
from assay.runs.breakdown import Outcomes, attribute, claim_totals, grounding, measures, outcomes_of
from assay.runs.notices import verdict_notices

REPORT, META, RESULTS, REVIEW = "report.json", "run_meta.json", "results.jsonl", "review.json"
WITHDRAWN = ".withdrawn"


@dataclass
class RunRecord:
    """A run's inputs, results and rulings. Its report follows from these alone."""

    name: str
    policy: Policy
    inputs: Inputs
    index: CaseIndex
    columns: dict[str, Column]
    manifest: Manifest
    judges: dict[str, Qualification] = field(default_factory=dict)
    review: Review = field(default_factory=Review)
    look: int | None = None
    attempts: Attempts = field(default_factory=Attempts)
    notices: list[Notice] = field(default_factory=list)
    """The notices about the inputs. Those that follow from the verdict are derived with it."""
    suite: dict[str, Any] = field(default_factory=dict)
    rubrics: dict[str, Any] = field(default_factory=dict)
    calls: Calls = field(default_factory=Calls)
    reviews: str | None = None
    suite_file: Path | None = None
    """Where the suite lies, if it is known to be on this machine."""

    @property
    def suite_folder(self) -> Path | None:
        """Return the folder that holds the suite's book of labels, if it is known."""
        return None if self.suite_file is None else self.suite_file.parent

    def decide(self) -> Decision:
        """Put the results through the gate."""
        return decide_results(self.policy, self.index, self.columns, self.judges, self.review, self.look)

    def report(self) -> Report:
        """Derive the verdict, its reasons, and everything else that the report says."""
        decision = self.decide()
        reasons = [self._with_finding(reason) for reason in explain(self.policy, decision.metrics, self.judges)]
        against = objections(self.policy, self.notices)
        verdict = worst_verdict([decision.verdict, *(reason.verdict for reason in against)])
        reasons += against
        report = Report(
            suite=self.name,
            verdict=verdict,
            conclusion=conclude(verdict, reasons, decision.metrics),
            uncertified=any(judge.standing == "assumed" for judge in self.judges.values()),
            reasons=reasons,
            metrics=decision.metrics,
            measures=measures(self.policy, self.index, self.columns),
            judges={name: judge.reworded() for name, judge in self.judges.items()},
            policy=self.policy,
            look=self.look,
            attempts=self.attempts,
            manifest=self.manifest,
        )
        notices = [*verdict_notices(report), *(notice.reworded() for notice in self.notices)]
        return structs.replace(self._by_layer(report), notices=notices)

    def _by_layer(self, report: Report) -> Report:
        """Attribute failures to retrieval, tools or generation, if the suite shows a product with such layers."""
        metrics = self.policy.metrics
        layers = {metric.layer for metric in metrics.values()}
        grounded = any(metric.aspect in ("cited", "supported") for metric in metrics.values())
        judged = (name for name, metric in metrics.items() if metric.judge)
        claims = {name: totals for name in judged if (totals := claim_totals(self.columns[name], self.index))}
        if not (self.policy.mode or grounded or layers & {"retrieval", "tools"}):
            return structs.replace(report, claims=claims)
        outcomes = {name: self._outcomes(name) for name, metric in metrics.items() if metric.layer != "service"}
        attribution = attribute(self.policy, self.inputs, self.columns, outcomes)
        cause = main_cause(attribution) if report.verdict == "BLOCK" else ""
        return structs.replace(
            report,
            conclusion=f"{report.conclusion} {cause}".rstrip(),
            mode=self.policy.mode or ("end_to_end" if "retrieval" in layers else None),
            attribution=attribution,
            grounding=grounding(self.policy, self.index, outcomes, self.inputs.baseline is not None),
            claims=claims,
        )

    def _outcomes(self, name: str) -> Outcomes:
        metric = self.policy.metrics[name]
        rulings = (ruling for ruling in self.review.rulings if ruling.metric == name)
        judge = self.judges.get(metric.judge or "", Qualification())
        scores = collect_scores(self.columns[name], rulings, metric, self.index, judge)
        return outcomes_of(scores, metric, len(self.index.ids))

    def _with_finding(self, reason: Reason) -> Reason:
        """Add what was found to the reason for a failure that blocks by itself."""
        if not reason.code.endswith("_failure") or reason.metric is None:
            return reason
        position = self.index.position(reason.cases[0])
        leaks = leaks_at(self.columns, position)
        # Another metric's finding could quote what leaked.
        if leaks and reason.metric not in leaks:
            return reason
        result = self.columns[reason.metric].candidate[position]
        for ruling in self.review.rulings:
            if (ruling.id, ruling.metric, ruling.side) == (reason.cases[0], reason.metric, "candidate"):
                said = phrase("Reviewed by {person}.", person=ruling.person or "?")
                result = Result().because(joined([said, "" if leaks else ruling.reason], " "))
        return reason.with_finding(finding_phrase(result)) if result else reason

    def case_results(self) -> Iterator[CaseResults]:
        """Yield the results case by case, as the folder holds them."""
        ours = [(name, column.candidate) for name, column in self.columns.items()]
        theirs = [(name, column.baseline) for name, column in self.columns.items() if column.baseline]
        for at, case in enumerate(self.index.ids):
            yield CaseResults(
                case,
                {name: result for name, results in ours if (result := results[at])},
                {name: result for name, results in theirs if (result := results[at])} if theirs else {},
            )
