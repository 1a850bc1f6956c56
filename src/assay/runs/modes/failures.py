"""Each answer that failed, with the features by which failures are grouped."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from msgspec import Struct

from assay.files.inputs import Row
from assay.gate.index import slice_names
from assay.gate.stats.bounds import Mask
from assay.records.lazy_patterns import lazy_pattern
from assay.records.phrases import Phrase
from assay.records.results import Result, Side
from assay.records.rows import Case, Prediction
from assay.records.text import fold
from assay.records.text.visible import visible_text
from assay.report.cases import leaks_at
from assay.report.view import finding
from assay.runs.record import RunRecord

Feature = tuple[str, ...]
"""One of ("finding", metric, label, rule, template), ("reason", word), ("answer", word) and ("slice", column, name)."""

_LONGEST_TEXT = 600
_MOST_PASSES = 300
_TERM = lazy_pattern(r"([\u3400-\u9fff]+)|[^\W\d_\u3400-\u9fff]{2,}")
_COMMON_WORDS = frozenset(
    re.findall(
        r"\w+",
        """about after all also although an and answer any are as assistant at be because been bot but by can customer
        did do does doesn even for from gave give given gives had has have here how however if in into is it its just
        model never no not of on one only or question reply response said say says should so state stated states than
        that the their them then there these they this though to user was we were what when where which while who
        will with would yet you your 回答 答案 回复 用户 客户 问题 没有 但是 因为 所以 这个 助手""",
    )
)
_PLAIN_LABELS = frozenset(("fail", "first", "second", "tie", "ms", "cost"))
"""These say nothing of why an answer failed. A pairwise judge gives one for each order, joined by a slash."""
_PARTICLES = lazy_pattern("[的了是在和与但却而也都把被]")


class FailedAnswer(Struct, frozen=True):
    """One side's answer to a case, which failed at least one metric."""

    case: Case
    prediction: Prediction
    group: int
    findings: dict[str, str]
    """What each failed metric found. The texts are empty if the answer leaked."""
    features: frozenset[Feature]
    regressed: bool
    leaked: bool

    @property
    def case_id(self) -> str:
        """The id in the data set, which all repeats of a case share."""
        return self.case.repeat_of or self.case.id

    @property
    def answer(self) -> str:
        """What a customer would read, or nothing if the answer leaked."""
        return "" if self.leaked else visible_text(self.prediction.answer or "")


class RunFailures:
    """Finds the failures of a run, from the same scores that the gate read."""

    def __init__(self, record: RunRecord) -> None:
        self.record = record
        self._outcomes = {name: record._outcomes(name) for name in record.policy.metrics}
        self._rulings = {(one.id, one.metric, one.side): one for one in record.review.rulings}
        self._columns = list(dict.fromkeys(["category", "slice", *record.policy.slices]))

    def _failed(self, metric: str, side: Side) -> Mask:
        return self._outcomes[metric].failed if side == "candidate" else self._outcomes[metric].failed_before

    def failing(self, side: Side) -> Mask:
        """Mark the cases on which one side failed any metric."""
        masks = [self._failed(name, side) for name in self._outcomes]
        return np.asarray(np.any([np.zeros(len(self.record.index.ids), np.bool_), *masks], axis=0))

    def unknown(self, side: Side) -> int:
        """Count the answers that failed nothing but have an unknown result, and so are in no mode."""
        paired = (name for name, column in self.record.columns.items() if getattr(column, side))
        masks = [self._outcomes[name].attempted & np.isnan(getattr(self._outcomes[name], side)) for name in paired]
        return int((np.any(masks, axis=0) & ~self.failing(side)).sum()) if masks else 0

    def of(self, side: Side) -> list[FailedAnswer]:
        """List one side's failures in the order of their ids."""
        rows = self.record.inputs.rows(np.flatnonzero(self.failing(side)).tolist())
        return [self._failure(row, side) for row in rows]

    def passing_features(self) -> list[frozenset[Feature]]:
        """Describe an even sample of the candidate's other answers, to tell which features are ordinary."""
        positions = np.flatnonzero(~self.failing("candidate"))
        rows = self.record.inputs.rows(positions[:: len(positions) // _MOST_PASSES + 1].tolist())
        return [frozenset([*self._slices(row.case), *_answer_features(row.case, row.candidate)]) for row in rows]

    def _slices(self, case: Case) -> list[Feature]:
        return [("slice", column, name) for column in self._columns for name in slice_names(case, column) if name]

    def _result(self, row: Row, metric: str, side: Side) -> Result:
        results = getattr(self.record.columns[metric], side)
        result: Result = results[row.position] or Result()
        ruling = self._rulings.get((row.case.id, metric, side))
        overruled = ruling and (ruling.reason or ruling.score != result.score)
        return Result(detail=ruling.reason) if ruling and overruled else result

    def _failure(self, row: Row, side: Side) -> FailedAnswer:
        prediction, at = getattr(row, side), row.position
        results = {name: self._result(row, name, side) for name in self._outcomes if self._failed(name, side)[at]}
        # A failure that is inherited through `after` only repeats the one that caused it.
        results = {name: result for name, result in results.items() if result.source != "after"} or results
        leaks = leaks_at(self.record.columns, at, side)
        # A pairwise judge has read both answers, so its reason may quote what the baseline leaked.
        if not leaks and leaks_at(self.record.columns, at, "baseline"):
            results |= {name: Result() for name in results if self.record.policy.metrics[name].pairwise}
        if leaks:
            results = {name: Result(label="leak" if name in leaks else None) for name in results}
        features = {_finding_feature(name, result) for name, result in results.items()} | {*self._slices(row.case)}
        if not leaks:
            asked = set(terms(row.case.input))
            reasons = (text for result in results.values() for text in _own_words(result.why))
            features |= {("reason", term) for text in reasons for term in terms(text) if term not in asked}
            features |= set(_answer_features(row.case, prediction))
        return FailedAnswer(
            row.case,
            prediction,
            int(self.record.index.groups[at]),
            {name: finding(result, _LONGEST_TEXT) for name, result in results.items()},
            frozenset(features),
            side == "candidate" and any(self._outcomes[name].regressed[at] for name in results),
            bool(leaks),
        )


def _finding_feature(metric: str, result: Result) -> Feature:
    label = "" if not result.label or _PLAIN_LABELS.issuperset(result.label.split("/")) else result.label
    template = result.phrase.code if result.phrase and not result.phrase.code.startswith("{0}") else ""
    return ("finding", metric, label, result.citation.rule if result.citation else "", template)


def _own_words(why: str | Phrase) -> list[str]:
    """Return the parts of a reason that Assay did not word, which are the same in every language."""
    return [why] if isinstance(why, str) else [text for value in why.values.values() for text in _own_words(value)]


def _answer_features(case: Case, prediction: Prediction) -> list[Feature]:
    asked = set(terms(case.input))
    return [("answer", term) for term in terms(visible_text(prediction.answer or "")) if term not in asked]


def terms(text: str) -> Iterator[str]:
    """Yield the words that carry meaning. Chinese is taken two characters at a time."""
    for found in _TERM.finditer(fold(text[:_LONGEST_TEXT])):
        pairs = ("".join(pair) for part in _PARTICLES.split(found[0]) for pair in pairwise(part))
        yield from (term for term in (pairs if found[1] else [found[0]]) if term not in _COMMON_WORDS)
