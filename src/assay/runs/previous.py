"""The last run in a folder: which of its cases failed, and what has changed since."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from assay.files.user_code.reads import unrecorded
from assay.gate.reasons import is_partial_run
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.report import Report
from assay.records.results import CaseResults, Review, Unknown
from assay.records.text.figures import figure, listing
from assay.runs.record import RESULTS, REVIEW, read_report
from assay.runs.run import Run

PARTIAL = "partial"
_LARGEST_COMPARED_BYTES = 4 * 2**20


@dataclass(frozen=True)
class RunScores:
    """A run's report, and the candidate's score by case and metric. None is an unknown result."""

    report: Report
    scores: dict[tuple[str, str], float | None]

    def failing(self) -> set[str]:
        """Return the cases that are unknown or short of the best score, or that lost to the baseline."""
        good = {name: (0, 1) if one.pairwise else (one.best,) for name, one in self.report.policy.metrics.items()}
        return {case for (case, metric), score in self.scores.items() if score not in good[metric]}


def is_partial(folder: Path) -> bool:
    """Tell whether a folder holds a finished run of only some cases."""
    try:
        with unrecorded():
            return is_partial_run(read_report(folder)[0].notices)
    except InputError:
        return False


def _scores(report: Report, cases: Iterable[CaseResults], review: Review) -> RunScores:
    results = ((case.id, metric, result) for case in cases for metric, result in case.candidate.items())
    scores = {(case, metric): one.score for case, metric, one in results if one.unknown != Unknown.NOT_JUDGED}
    ruled = {(ruling.id, ruling.metric): ruling.score for ruling in review.rulings if ruling.side == "candidate"}
    return RunScores(report, scores | ruled)


def read_scores(folder: Path, most_bytes: float = float("inf")) -> RunScores | None:
    """Read the run in a folder, or return None if there is none. Of a larger run, only the report is read."""
    try:
        with unrecorded():
            report = read_report(folder)[0]
            if (folder / RESULTS).stat().st_size > most_bytes:
                return RunScores(report, {})
            cases = msgspec.json.Decoder(CaseResults).decode_lines((folder / RESULTS).read_bytes())
            review = (folder / REVIEW).read_bytes() if (folder / REVIEW).exists() else b"{}"
            return _scores(report, cases, msgspec.json.decode(review, type=Review))
    except (InputError, OSError, msgspec.DecodeError):
        return None


def last_run(folder: Path, partial: bool) -> RunScores | None:
    """Read the run to compare the next with: the last full one, or for a partial run each case's latest result."""
    full = read_scores(folder, _LARGEST_COMPARED_BYTES)
    some = read_scores(folder / PARTIAL, _LARGEST_COMPARED_BYTES) if partial else None
    if some is None or (full and (folder / RESULTS).stat().st_mtime > (folder / PARTIAL / RESULTS).stat().st_mtime):
        return full
    return RunScores(some.report, (full.scores if full else {}) | some.scores)


def changes_since(last: RunScores, run: Run) -> list[str]:
    """Say in a few sentences how a run differs from the last one."""
    before, after = last.report, run.report
    changes = list(
        _changed_cases(last, _scores(after, run.record.case_results() if last.scores else (), run.record.review))
    )
    if before.manifest.dataset == after.manifest.dataset:
        if before.verdict != after.verdict:
            changes.insert(0, f"{before.verdict} → {after.verdict}")
        for name, metric in after.metrics.items():
            if name in before.metrics and before.metrics[name].value != metric.value:
                scale = after.policy.metrics[name].range
                changes.append(f"{name} {figure(before.metrics[name].value, scale)} → {figure(metric.value, scale)}")
    if not (changes or last.scores or before.manifest.dataset == after.manifest.dataset):
        return []
    return (
        [t("Since the last run:"), *(f"  {line}" for line in changes)]
        if changes
        else [t("No score has changed since the last run.")]
    )


def _changed_cases(before: RunScores, after: RunScores) -> Iterator[str]:
    better, worse = dict[str, None](), dict[str, None]()
    for (case, metric), score in after.scores.items():
        old = before.scores.get((case, metric), score)
        if old != score:
            policy = after.report.policy.metrics[metric]
            # An unknown result ranks just above the worst score.
            ranks = [1e-9 if value is None else abs(value - policy.worst) for value in (old, score)]
            (better if ranks[1] > ranks[0] and score is not None else worse)[case] = None
    if worse:
        yield t("Cases that got worse or became unknown ({count}): {ids}", count=len(worse), ids=listing([*worse]))
    if better:
        yield t("Cases that got better ({count}): {ids}", count=len(better), ids=listing([*better]))
