"""The part of a day's sample that goes to people, and what they said about it."""

import random
from collections.abc import Iterator, Mapping, Sequence

from assay.datasets.strata import draw
from assay.files.inputs import Inputs, Row
from assay.judges.rubric import Rubric
from assay.labels.records import Item, Question
from assay.labels.tasks import create_task, find_task, task_outcomes
from assay.monitoring.settings import Settings
from assay.monitoring.traffic import Batch, slices_of
from assay.records.messages import t
from assay.records.monitoring import ALL_RULES, Day, SampleItem, batches_of
from assay.records.phrases import phrase
from assay.records.results import Result
from assay.report.view import finding_phrase
from assay.store import Store
from assay.suite import Metric


def human_draw(passed: Sequence[bool], size: int, seed: str) -> list[tuple[int, float]]:
    """Draw positions with their chances. Half are answers that the judge passed, since only those can be misses."""
    return sorted(draw(enumerate(passed), max(size, 2), seed, evenly=True, exact=True).items())


class HumanSample:
    def __init__(self, suite: str, metrics: Mapping[str, Metric], settings: Settings, store: Store) -> None:
        self._suite, self._settings, self._store = suite, settings, store
        criterion = settings.criterion or t("The answer is right, and fit to show to the user.")
        self._questions = {
            name: Question(metric.judge.rubric, metric.policy.judge) for name, metric in metrics.items() if metric.judge
        } or {ALL_RULES: Question(Rubric(criterion))}

    def queue(self, batch: Batch, inputs: Inputs, columns: Mapping[str, Sequence[Result | None]]) -> str | None:
        """Make the batch's labelling task, if it has anything to label, and return its id."""
        if not (size := int(self._settings.human_sample * batch.share)):
            return None
        rows, each = list(inputs.rows(range(len(inputs)))), size // len(self._questions)
        items = [item for name in self._questions for item in self._items(name, rows, columns[name], each, batch.name)]
        if not items:
            return None
        random.Random(batch.name).shuffle(items)
        title, key = phrase("Daily sample {day}", day=batch.day), f"monitor:{self._suite}:{batch.name}"
        labellers = self._settings.labellers
        return create_task(
            self._store, title, self._suite, "monitor", self._questions, items, labellers=labellers, key=key
        ).id

    def _items(
        self, metric: str, rows: Sequence[Row], results: Sequence[Result | None], size: int, seed: str
    ) -> Iterator[Item]:
        answered = [(row, result) for row, result in zip(rows, results, strict=True) if result and row.candidate.answer]
        for at, chance in human_draw([result.score == 1 for _, result in answered], size, f"{seed} {metric}"):
            row, result = answered[at]
            yield Item(
                metric,
                row.case,
                (row.candidate,),
                sampling_probability=chance * (row.case.sampling_probability or 1),
                judge_score=result.score if result.source == "judge" or metric == ALL_RULES else None,
                judge_finding=finding_phrase(result),
            )


def read_sample_items(store: Store, days: Sequence[Day], slice_columns: Sequence[str]) -> list[SampleItem]:
    """Read what people and the judge said about each answer that these days sent to people."""
    return [
        SampleItem(
            day=batch.day,
            metric=outcome.item.metric,
            group=outcome.item.case.group,
            slices=slices_of(outcome.item.case, slice_columns),
            chance=outcome.item.sampling_probability or 1.0,
            judge=outcome.item.judge_score,
            human=outcome.score,
            severe=any(label.grounds.severity == "severe" for label in outcome.consensus.deciding),
            labels=len(outcome.consensus.votes) + bool(outcome.consensus.arbitration),
            settled=outcome.consensus.label is not None,
        )
        for batch in batches_of(days)
        if batch.task
        for outcome in task_outcomes(store, find_task(store, batch.task))
    ]
