"""What every output tells of a run: its faults, an example of each, and a bounded number of cases, the worst first."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from assay.gate.stats.bounds import Ints
from assay.records.masking import KEY_SHAPE, MASK
from assay.records.messages import language, t, using_language
from assay.records.notice_codes import ACCEPTED, NOT_ACCEPTED, PARTIAL_RUN
from assay.records.report import Notice, Report
from assay.records.text import shorten
from assay.records.text.figures import figure, listing
from assay.records.text.visible import visible_text
from assay.report.cases import CaseView, SideView, case_views
from assay.report.faults import Fault, find_faults
from assay.report.page import address as address
from assay.report.statuses import STATUSES, TROUBLE, Grades, ScoredRun, Status, grade, status_names
from assay.report.view import layer_names

MAX_CASES = 1500
_TEXT_BUDGET = 3_000_000
_LONGEST_TEXT = 4000
_FIRST_CASES, _LONGEST_TEXT_OF_FIRST_CASES = 15, 20_000
_MOST_UNTROUBLED = 100
_EXCERPT = 220
_URGENT_NOTICES = (ACCEPTED, NOT_ACCEPTED, PARTIAL_RUN)


@dataclass(frozen=True)
class Instance:
    """One case that shows a fault, in a few lines that are safe to post."""

    case: CaseView
    lines: list[tuple[str, str]]


@dataclass(frozen=True)
class Outline:
    """A run as its reader meets it."""

    report: Report
    faults: list[Fault]
    cases: list[CaseView]
    behind: list[list[int]]
    """For each fault, the places in `cases` of the cases behind it, the biggest change first."""
    counts: dict[str, dict[Status, int]]
    """For each metric, how many of all the run's cases have each status."""
    total: int
    weighing: str
    """A note for the table of metrics, if a value differs from the plain mean of its cases because of their groups."""

    @property
    def opening(self) -> str:
        """The conclusion without its first reason, which the faults tell in plainer words."""
        first = self.report.reasons[0].message if self.report.reasons else ""
        return " ".join(self.report.conclusion.replace(first, "", 1).split())

    @property
    def has_commands(self) -> bool:
        """Whether any next step suggests a command."""
        return any("assay " in step for fault in self.faults for step in fault.steps)

    def notices(self, urgent: bool) -> list[Notice]:
        """Return the notices that belong right under the conclusion, or else the others."""
        told = {fault.headline for fault in self.faults}
        found = [notice for notice in self.report.notices if (notice.code in _URGENT_NOTICES) == urgent]
        return [notice for notice in found if urgent or notice.message not in told]

    def to_read_first(self) -> list[CaseView]:
        """Pick the cases that block or regressed or, if there are none, those that are unknown or failed."""
        urgent = [case for case in self.cases if case.status in ("blocking", "regressed")]
        return urgent or [case for case in self.cases if case.in_trouble]

    def example(self, number: int) -> Instance | None:
        """Show the fault with this number, counted from 0, by its worst case."""
        if not self.behind[number]:
            return None
        case, name = self.cases[self.behind[number][0]], self.faults[number].metric
        if case.leaks:
            return Instance(case, [(t("Found"), case.summary), (t("Candidate"), _withheld())])
        metric = next((metric for metric in case.metrics if metric.name == name), None)
        found = case.safe_summary(metric) if metric else ""
        layer = self.report.policy.metrics[name].layer if name else ""
        old, new = (_gist(side, layer) for side in (case.baseline, case.candidate))
        # A long answer is quoted from just before the first word that changed.
        changed_at = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
        start = changed_at - 40 if changed_at > _EXCERPT - 60 and len(new) > _EXCERPT else 0
        lines = {
            t("Question"): _postable(case.input),
            t("Baseline"): old and ("…" if start else "") + old[start:],
            t("Candidate"): new and ("…" if start else "") + new[start:],
            t("Found"): found if found != name else "",
        }
        return Instance(case, [(label, shorten(text, _EXCERPT)) for label, text in lines.items() if text])

    def view_data(self) -> dict[str, Any]:
        """Return all that the case view's script needs, as plain data."""
        names = status_names()
        present = {status for counts in self.counts.values() for status in counts}
        return {
            "cases": self.cases,
            "total": self.total,
            "faults": [
                {"headline": fault.headline, "metric": fault.metric, "count": len(fault.positions), "cases": places}
                for fault, places in zip(self.faults, self.behind, strict=True)
            ],
            "counts": self.counts,
            "statuses": {status: names[status] for status in STATUSES if status in present | {"not_judged"}},
            "causes": {cause: name for cause, name in layer_names().items() if cause in self.report.attribution},
        }


def _withheld() -> str:
    return t("The answer holds something secret, so it is not quoted here.")


def _gist(side: SideView | None, layer: str) -> str:
    """Put what one side did on one line: its answer, after the calls or passages that the metric is about."""
    if side is None or side.leaked:
        return "" if side is None else _withheld()
    answer, parts = visible_text(side.answer or "") or side.error, []
    if side.calls is not None and (layer == "tools" or not answer):
        parts.append(f"[{'; '.join(call.call for call in side.calls) or t('No tool was called.')}]")
    if side.retrieved and (layer == "retrieval" or not answer):
        parts.append(f"[{', '.join(shorten(passage.id or passage.text, 40) for passage in side.retrieved[:3])}]")
    return _postable(" ".join([*parts, answer]))


def _postable(text: str) -> str:
    """Put text on one line, without anything that is shaped like a key."""
    return " ".join(re.sub(KEY_SHAPE, MASK, text, flags=re.X | re.A).split())


def outline_run(report: Report, run: ScoredRun) -> Outline:
    """Find a run's faults, and describe the cases that are most worth reading."""
    grades = {name: grade(report, run, name) for name in report.metrics}
    faults = find_faults(report, run, grades)
    positions = _choose(run, grades, faults)
    length = min(_LONGEST_TEXT, _TEXT_BUDGET // max(len(positions), 1))
    lengths = dict.fromkeys(positions, length) | dict.fromkeys(positions[:_FIRST_CASES], _LONGEST_TEXT_OF_FIRST_CASES)
    places = np.full(len(run.index.ids), -1)
    places[positions] = np.arange(len(positions))
    behind = [places[fault.positions] for fault in faults]
    # Naming the language spares each of thousands of texts a look at the environment.
    with using_language(language()):
        cases = list(case_views(report, run, grades, lengths))
    return Outline(
        report,
        faults,
        cases,
        [found[found >= 0].tolist() for found in behind],
        {name: {status: int(mask.sum()) for status, mask in one.having.items()} for name, one in grades.items()},
        len(run.index.ids),
        _weighing(report, run, grades),
    )


def _weighing(report: Report, run: ScoredRun, grades: Mapping[str, Grades]) -> str:
    means = []
    for name, metric in report.metrics.items():
        if report.policy.weights != "group" or metric.groups == metric.cases or metric.value is None:
            continue
        policy, known = report.policy.metrics[name], np.flatnonzero(~np.isnan(grades[name].candidate))
        scores = grades[name].candidate[known]
        plain, weighed = (
            figure(run.index.grouping(known, weights, as_declared=True).mean(scores), policy.range, policy.pairwise)
            for weights in ("case", "group")
        )
        if plain != weighed:
            means.append(f"{name} {plain}")
    return (
        t("Each group weighs the same. The plain mean of the cases is: {means}.", means=listing(means)) if means else ""
    )


def _choose(run: ScoredRun, grades: Mapping[str, Grades], faults: Sequence[Fault]) -> list[int]:
    """Order the cases, the worst first. From a large run, keep the worst of each fault, status and slice."""
    size = len(run.index.ids)
    # Harm is at most 2, so a step of 3 keeps the statuses apart.
    rank = np.full(size, 3.0 * len(STATUSES))
    for one in grades.values():
        for status, mask in one.having.items():
            rank = np.where(mask, np.minimum(rank, 3.0 * STATUSES.index(status) + 2 - one.harm), rank)
    troubled, at_fault = rank < 3 * len(TROUBLE), np.zeros(size, np.bool_)
    for fault in faults:
        at_fault[fault.positions] = True
    order = np.lexsort((rank, ~at_fault))
    if size <= MAX_CASES:
        return list(order.tolist())
    place, turn = np.empty(size, np.intp), np.full(size, np.inf)
    place[order] = np.arange(size)

    def queue(positions: Ints, pace: int) -> None:
        """Let a group's cases take turns with the other groups'. A lower pace gets more of the room."""
        turn[positions] = np.minimum(turn[positions], pace * np.arange(len(positions)))

    for fault in faults:
        queue(fault.positions[:MAX_CASES], 1)
    for one in grades.values():
        for status, mask in one.having.items():
            queue(order[mask[order]][: MAX_CASES if status in TROUBLE else _MOST_UNTROUBLED], 4)
    for inside in run.index.slices.values():
        queue(order[np.sort(place[inside[troubled[inside]]])[:MAX_CASES]], 8)
    queued = order[np.isfinite(turn[order])]
    # Each fault's example is kept, however many slices there are.
    turn[[fault.positions[0] for fault in faults if fault.positions.size]] = -1
    kept = queued[np.argsort(turn[queued], kind="stable")[:MAX_CASES]]
    return list(order[np.sort(place[kept])].tolist())
