"""From people's labels to the rulings that the gate reads, and to the new report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from assay.records.results import Ruling
from assay.review.records import INSUFFICIENT
from assay.review.tasks import Outcome
from assay.runs.folder import Run, clear_folder, publish, workspace
from assay.runs.qualification import qualify
from assay.runs.record import RunRecord
from assay.store import Store
from assay.suite import Suite

MOST_UNDECIDED_IN_AN_AUDIT = 0.05


def merge_rulings(earlier: Sequence[Ruling], outcomes: Sequence[Outcome]) -> tuple[Ruling, ...]:
    """Earlier rulings stand for the answers that these labels do not touch."""
    by_metric: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_metric[outcome.item.metric].append(outcome)
    touched = {each.item.key for each in outcomes if each.consensus.votes}
    audited = {ruling.metric for ruling in earlier if ruling.sampling_probability}
    return (
        *(ruling for ruling in earlier if (ruling.metric, ruling.id, ruling.side) not in touched),
        *(ruling for metric, found in by_metric.items() for ruling in _rulings(found, metric in audited)),
    )


def _audit_is_whole(outcomes: Sequence[Outcome]) -> bool:
    """The part of a draw that someone got round to, or could decide, is not a random sample."""
    labels = [outcome.consensus.label for outcome in outcomes if outcome.item.sampling_probability]
    return None not in labels and labels.count(INSUFFICIENT) <= MOST_UNDECIDED_IN_AN_AUDIT * len(labels)


def _rulings(outcomes: Sequence[Outcome], audited_before: bool) -> Iterator[Ruling]:
    whole = audited_before or _audit_is_whole(outcomes)
    for outcome in outcomes:
        item, deciding, score = outcome.item, outcome.consensus.deciding, outcome.score
        # A failure that a person saw is never held back: on a hard metric it blocks.
        failure = item.side == "candidate" and outcome.failed
        if score is not None and (whole or failure or item.need != "audit"):
            yield Ruling(
                item.case.id,
                item.metric,
                score,
                item.side,
                item.sampling_probability if whole else None,
                ", ".join(label.person for label in deciding),
                " / ".join(filter(None, (f"{each.grounds.rule} {each.grounds.reason}".strip() for each in deciding))),
            )


def pick_up_certificates(record: RunRecord, suite: Suite | None) -> None:
    """A suite that no longer has the run's judges has nothing to say about them."""
    if suite is None or record.manifest.profile not in (None, *suite.spec.profiles):
        return
    tier = suite.with_profile(record.manifest.profile)
    if tier.used_judges.keys() == record.judges.keys():
        qualify(record, tier, any(judge.standing == "assumed" for judge in record.judges.values()))


def publish_review(
    record: RunRecord, reviews: str, out: Path, store: Store, retest: int = 0, attempt_key: str | None = None
) -> Run:
    record.reviews = reviews
    clear_folder(out)
    with workspace(out) as work:
        return publish(record, work, out, store, retest, attempt_key)
