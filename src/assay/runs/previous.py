"""The last run in a folder: which of its cases failed, and what has changed since."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from assay.files.inputs import BASELINE, CANDIDATE
from assay.files.user_code.reads import unrecorded
from assay.gate.reasons import is_partial_run
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.report import Report
from assay.records.results import Review, Unknown
from assay.records.rows import Prediction, Record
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
    answers: dict[str, tuple[int, int]] = field(default_factory=dict)
    """A hash of the candidate's and of the baseline's answer by case, if a metric compares the two."""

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


class _Score(Record, frozen=True):
    """A result without its replies, which would take most of the time to read."""

    score: float | None = None
    unknown: str | None = None


class _CaseScores(Record, frozen=True):
    id: str
    candidate: dict[str, _Score] = {}


def _scores(report: Report, lines: bytes, review: Review) -> RunScores:
    cases = msgspec.json.Decoder(_CaseScores).decode_lines(lines)
    results = ((case.id, metric, result) for case in cases for metric, result in case.candidate.items())
    scores = {(case, metric): one.score for case, metric, one in results if one.unknown != Unknown.NOT_JUDGED}
    ruled = {(ruling.id, ruling.metric): ruling.score for ruling in review.rulings if ruling.side == "candidate"}
    return RunScores(report, scores | ruled)


def _with_answers(run: RunScores, candidate: Iterable[Prediction], baseline: Iterable[Prediction]) -> RunScores:
    if not (run.scores and any(metric.pairwise for metric in run.report.policy.metrics.values())):
        return run
    pairs = zip(candidate, baseline, strict=False)
    return replace(run, answers={ours.id: (hash(ours.answer), hash(theirs.answer)) for ours, theirs in pairs})


def _predictions(path: Path) -> Iterator[Prediction]:
    with path.open("rb") as file:
        yield from map(msgspec.json.Decoder(Prediction).decode, file)


def read_scores(folder: Path, most_bytes: float = float("inf")) -> RunScores | None:
    """Read the run in a folder, or return None if there is none. Of a larger run, only the report is read."""
    try:
        with unrecorded():
            report = read_report(folder)[0]
            if (folder / RESULTS).stat().st_size > most_bytes:
                return RunScores(report, {})
            review = (folder / REVIEW).read_bytes() if (folder / REVIEW).exists() else b"{}"
            scores = _scores(report, (folder / RESULTS).read_bytes(), msgspec.json.decode(review, type=Review))
            return _with_answers(scores, _predictions(folder / CANDIDATE), _predictions(folder / BASELINE))
    except (InputError, OSError, msgspec.DecodeError):
        return None


def last_run(folder: Path, partial: bool) -> RunScores | None:
    """Read the run to compare the next with: the last full one, or for a partial run each case's latest result."""
    full = read_scores(folder, _LARGEST_COMPARED_BYTES)
    some = read_scores(folder / PARTIAL, _LARGEST_COMPARED_BYTES) if partial else None
    if some is None or (full and (folder / RESULTS).stat().st_mtime > (folder / PARTIAL / RESULTS).stat().st_mtime):
        return full
    return RunScores(
        some.report, (full.scores if full else {}) | some.scores, (full.answers if full else {}) | some.answers
    )


def changes_since(last: RunScores, run: Run) -> list[str]:
    """Say in a few sentences how a run differs from the last one."""
    before, after = last.report, run.report
    now = _scores(after, b"".join(run.record.result_lines() if last.scores else ()), run.record.review)
    now = _with_answers(now, run.record.inputs.candidate, run.record.inputs.baseline or ())
    moved = {case for case, (_, theirs) in now.answers.items() if last.answers.get(case, (0, theirs))[1] != theirs}
    changes = list(_changed_cases(_against_same_baseline(last, now, moved), now))
    pairwise = [name for name, metric in after.policy.metrics.items() if metric.pairwise]
    # Of a large run only the report was read, so its digest has to tell.
    other_baseline = bool(moved) if last.scores else before.manifest.baseline != after.manifest.baseline
    if pairwise and other_baseline:
        changes.append(
            t(
                "The baseline has changed, so {metrics} is compared only where the last run's answer became it.",
                metrics=listing(pairwise),
            )
        )
    if before.manifest.dataset == after.manifest.dataset:
        if before.verdict != after.verdict:
            changes.insert(0, f"{before.verdict} → {after.verdict}")
        for name, metric in after.metrics.items():
            comparable = name in before.metrics and not (other_baseline and name in pairwise)
            if comparable and before.metrics[name].value != metric.value:
                scale = after.policy.metrics[name].range
                changes.append(f"{name} {figure(before.metrics[name].value, scale)} → {figure(metric.value, scale)}")
    if not (changes or last.scores or before.manifest.dataset == after.manifest.dataset):
        return []
    return (
        [t("Since the last run:"), *(f"  {line}" for line in changes)]
        if changes
        else [t("No score has changed since the last run.")]
    )


def _against_same_baseline(last: RunScores, now: RunScores, moved: set[str]) -> RunScores:
    """Restate the last run's pairwise scores for the cases whose baseline has `moved`.

    An answer that has become the baseline ties with itself. How any other would do against the new one is not known.
    """
    scores = dict(last.scores)
    for name in (name for name, metric in now.report.policy.metrics.items() if metric.pairwise):
        for case in moved:
            scores.pop((case, name), None)
            if last.answers[case][0] == now.answers[case][1] and now.scores.get((case, name)) is not None:
                scores[case, name] = 0.0
    return replace(last, scores=scores)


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
