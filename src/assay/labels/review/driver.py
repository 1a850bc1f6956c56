"""The review of one run, whether its labels come on sheets (`folder`) or through the store's queue (`queue`).

Both take the same steps with a `RunReview`:

1. `plan` lists what people should read, and says how much of it they will have to.
2. People's labels reach the book of labels, and `save` keeps the book's new lines.
3. `apply_labels` turns the book into the rulings that the gate reads.
4. `publish` decides again and writes a new report.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from math import ceil
from pathlib import Path

from msgspec import structs

from assay.labels.records import Item
from assay.labels.review.outlook import Outlook
from assay.labels.review.plan import plan_review
from assay.records.book import Draw, Line
from assay.records.results import Explanation
from assay.runs.acceptances import heed_acceptances
from assay.runs.book.entries import Standing
from assay.runs.book.keeping import book_for, keep_lines, share_labels
from assay.runs.book.questions import question_of
from assay.runs.book.rulings import AnswerKey, apply_book, draw_key
from assay.runs.folder import clear_folder, publish, workspace
from assay.runs.qualification import qualify
from assay.runs.record import RunRecord
from assay.runs.run import Run
from assay.store import Store
from assay.store.database import now
from assay.suite import Suite


class RunReview:
    """A finished run together with the book of labels. With a `suite`, its present certificates count too."""

    def __init__(self, record: RunRecord, store: Store | None, suite: Suite | None) -> None:
        self.record, self.reported = record, record.review
        self._reported_state = self._state()
        self.questions = {metric: question_of(record, metric) for metric in record.policy.metrics}
        self.book = book_for(record, store)
        self.new_lines: list[Line] = []
        self.undecided: set[AnswerKey] = set()
        if suite and record.manifest.profile in (None, *suite.spec.profiles):
            tier = suite.with_profile(record.manifest.profile)
            # A suite that no longer has the run's judges has nothing to say about them.
            if tier.used_judges.keys() == record.judges.keys():
                qualify(record, tier, any(judge.standing == "assumed" for judge in record.judges.values()))

    def plan(self) -> tuple[list[Item], Outlook]:
        """List what people should read, given the rulings applied so far, and say where the review stands."""
        record = self.record
        drawn = [self.book.draw(draw_key(record, name)) for name, asked in self.questions.items() if asked.judge]
        labels = dict.fromkeys([*record.review.labels, *filter(None, drawn)])
        record.review = structs.replace(record.review, labels=tuple(labels))
        report = record.report()
        planned = plan_review(record, report.metrics, self.undecided)
        unread = [item for item in self.once_each(planned.items) if not self.standing_of(item).settled]
        readings = ceil(planned.readings * len(unread) / max(len(planned.items), 1))
        metrics = tuple(dict.fromkeys(item.metric for item in unread))
        return planned.items, Outlook(
            report, readings + planned.later, len(unread) + planned.later, metrics, self.has_news()
        )

    def standing_of(self, item: Item) -> Standing:
        """Return what people have said about an item."""
        return self.book.standing(self.questions[item.metric], item.subject(self.questions))

    def note_audits(self, items: Iterable[Item], time: str = "") -> None:
        """Add the audits that a run of Assay 0.2.0 drew to the book, as drawn at `time` or now, unless it has them."""
        audits = defaultdict(list)
        for item in items:
            if item.sampling_probability:
                audits[item.metric].append((item.case.id, item.side, item.sampling_probability))
        for metric, answers in audits.items():
            draw = Draw(draw_key(self.record, metric), datetime.fromisoformat(time or now()), tuple(sorted(answers)))
            if not self.book.draw(draw.key):
                self.new_lines += self.book.add([draw])

    def once_each(self, items: Iterable[Item]) -> list[Item]:
        """Keep the first of the items that put the same question about the same answer."""
        found: dict[str, Item] = {}
        for item in items:
            found.setdefault(item.subject(self.questions).key, item)
        return list(found.values())

    def save(self, store: Store) -> None:
        """Keep the lines that this review has added to the book."""
        keep_lines(store, self.new_lines)

    def apply_labels(self, explanations: Iterable[Explanation] = ()) -> None:
        """Give the run the rulings that follow from the book, and these explanations of its regressions."""
        self.undecided = apply_book(self.record, self.book)
        newest = {each.id: each for each in (*self.record.review.explanations, *explanations)}
        self.record.review = structs.replace(self.record.review, explanations=tuple(newest.values()))

    def has_news(self) -> bool:
        """Tell whether the run now has rulings, explanations or certificates that its report does not."""
        return self._state() != self._reported_state

    def _state(self) -> object:
        judges = {name: (judge.standing, judge.certificate) for name, judge in self.record.judges.items()}
        return set(self.record.review.rulings), set(self.record.review.explanations), judges

    def publish(self, store: Store, replaces: str, out: Path, retest: int = 0, attempt_key: str | None = None) -> Run:
        """Decide again, and write and store a report that takes the place of the report `replaces`."""
        share_labels(self.record, store)
        heed_acceptances(self.record, store)
        return publish_review(self.record, replaces, out, store, retest, attempt_key)


def publish_review(
    record: RunRecord, reviews: str, out: Path, store: Store, retest: int = 0, attempt_key: str | None = None
) -> Run:
    """Write and store a new report that names the run `reviews` as the one that it replaces."""
    record.reviews = reviews
    clear_folder(out)
    with workspace(out) as work:
        return publish(record, work, out, store, retest, attempt_key)
