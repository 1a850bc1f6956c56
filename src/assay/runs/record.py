"""Everything from which a run's report is derived, and reading it back from a run's folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from assay.files.inputs import Inputs
from assay.files.spool import encode_lines
from assay.files.textfile import reading
from assay.gate.index import CaseIndex, index_cases
from assay.gate.metric import worst_verdict
from assay.gate.reading import readings
from assay.gate.reasons import conclude, explain, is_partial_run, what_was_shown
from assay.gate.verdict import Decision, decide_results, score_collector
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.phrases import joined, phrase
from assay.records.policy import Policy, Qualification
from assay.records.report import FORMAT_VERSION, Attempts, Calls, Manifest, Notice, Reason, Report, RunMeta
from assay.records.results import NOT_JUDGED, CaseResults, Column, Result, Review
from assay.records.rows import Record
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

    @property
    def partial(self) -> bool:
        """Say whether the run covers only some of its suite's cases."""
        return is_partial_run(self.notices)

    def decide(self) -> Decision:
        """Put the results through the gate."""
        decision = decide_results(self.policy, self.index, self.columns, self.judges, self.review, self.look)
        return decision.on_chosen_cases() if self.partial else decision

    def _with_outlook(self, decision: Decision) -> Decision:
        """Mark the metrics that confirming could settle, so that no review is advised in vain."""
        metrics = dict(decision.metrics)
        undecided = [
            name for name, one in metrics.items() if one.verdict == "REVIEW" and one.second_chance == "confirm"
        ]
        if undecided:
            found = readings(self.policy, self.index, self.columns, self.judges, self.review, self.look, estimate=False)
            for name in undecided:
                metrics[name] = structs.replace(metrics[name], worth_confirming=found[name].state == "open")
        return Decision(decision.verdict, metrics)

    def report(self) -> Report:
        """Derive the verdict, its reasons, and everything else that the report says."""
        decision = self._with_outlook(self.decide())
        reasons = list(map(self._with_finding, explain(self.policy, decision.metrics, self.judges, self.notices)))
        verdict = worst_verdict([decision.verdict, *(reason.verdict for reason in reasons if reason.metric is None)])
        report = Report(
            suite=self.name,
            verdict=verdict,
            conclusion=conclude(verdict, reasons, decision.metrics),
            uncertified=any(judge.standing == "assumed" for judge in self.judges.values()),
            screen=any(metric.basis == "screen" and metric.gates for metric in self.policy.metrics.values()),
            shown=what_was_shown(self.policy, decision.metrics),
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
        report = self._by_layer(report)
        return structs.replace(report, conclusion=f"{report.conclusion} {report.shown}".rstrip(), notices=notices)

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
        scores = score_collector(self.policy, self.index, self.columns, self.judges, self.review)(name)
        return outcomes_of(scores, self.policy.metrics[name], len(self.index.ids))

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

    def result_lines(self) -> Iterator[bytes]:
        """Encode the results case by case, as the folder holds them."""
        ours = {name: column.candidate for name, column in self.columns.items()}
        theirs = {name: column.baseline for name, column in self.columns.items() if column.baseline}
        sides = [_by_case(columns) for columns in (ours, theirs) if columns]
        return encode_lines(map(_EncodedResults, self.index.ids, *sides))


class _EncodedResults(Record, frozen=True):
    """`CaseResults`, with each side already encoded."""

    id: str
    candidate: msgspec.Raw | None = None
    baseline: msgspec.Raw | None = None


def _by_case(columns: Mapping[str, Sequence[Result | None]]) -> Iterator[msgspec.Raw | None]:
    """Encode each case's results. Where they are the same as the last case's, that is not done again."""
    last: tuple[Result | None, ...] = ()
    encoded = None
    for row in zip(*columns.values(), strict=True):
        if row != last:
            last, found = row, {name: result for name, result in zip(columns, row, strict=True) if result}
            encoded = msgspec.Raw(msgspec.json.encode(found)) if found else None
        yield encoded


def read_report(folder: Path) -> tuple[Report, RunMeta]:
    """Read the report and the metadata in a run's folder."""
    if (folder / WITHDRAWN).is_dir() and not (folder / REPORT).exists():
        problem = t(
            "A later run that did not finish withdrew this verdict. Run again, or move the files in {name} back "
            "and drop their .old.",
            name=WITHDRAWN,
        )
        raise InputError(problem, folder)
    try:
        with reading(folder / REPORT):
            report = msgspec.json.decode((folder / REPORT).read_bytes(), type=Report)
        with reading(folder / META):
            meta = msgspec.json.decode((folder / META).read_bytes(), type=RunMeta)
    except msgspec.DecodeError as error:
        raise InputError(t("This is not a whole run's folder: {cause}", cause=error), folder) from error
    if report.format_version > FORMAT_VERSION:
        raise InputError(t("This run was written by a newer Assay. Upgrade Assay to open it."), folder)
    return report, meta


def load_record(folder: Path) -> RunRecord:
    """Read a run's whole record from its folder. Checking its digests is left to `verify`."""
    report, meta = read_report(folder)
    try:
        with reading(folder):
            inputs = Inputs.open(folder)
            index = index_cases(inputs.cases, report.policy.slices, report.policy)
            columns = _read_columns(folder / RESULTS, report.policy, inputs, index)
            review = (
                msgspec.json.decode((folder / REVIEW).read_bytes(), type=Review)
                if (folder / REVIEW).exists()
                else Review()
            )
    except ValueError as error:
        raise InputError(t("This is not a whole run's folder: {cause}", cause=error), folder) from error
    derived = {notice.code for notice in verdict_notices(report)}
    return RunRecord(
        report.suite,
        report.policy,
        inputs,
        index,
        columns,
        report.manifest,
        report.judges,
        review,
        report.look,
        report.attempts,
        [notice for notice in report.notices if notice.code not in derived],
        meta.suite,
        meta.rubrics,
        meta.calls,
        meta.reviews,
        (folder / meta.suite_file).resolve() if meta.suite_file and (folder / meta.suite_file).is_file() else None,
    )


def _read_columns(path: Path, policy: Policy, inputs: Inputs, index: CaseIndex) -> dict[str, Column]:
    paired = inputs.baseline is not None
    columns = {
        name: Column([], [] if paired and not metric.pairwise else None) for name, metric in policy.metrics.items()
    }
    decode = msgspec.json.Decoder(CaseResults).decode
    with path.open("rb") as file:
        for case, results in zip(index.ids, map(decode, file), strict=True):
            if results.id != case:
                raise ValueError(f"{path.name}: {results.id} != {case}")
            for name, column in columns.items():
                column.candidate.append(_shared(results.candidate.get(name)))
                if column.baseline is not None:
                    column.baseline.append(_shared(results.baseline.get(name)))
    return columns


def _shared(result: Result | None) -> Result | None:
    """Return the one NOT_JUDGED object for a result that equals it, since the gate knows it by identity."""
    return NOT_JUDGED if result == NOT_JUDGED else result
