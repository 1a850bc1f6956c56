"""The change from one stored run to another, paired by case, as if the first had been the second's baseline."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct, structs

from assay.files.ledger import fingerprint
from assay.gate.verdict import decide_results
from assay.labels.review.items import stored_record
from assay.labels.tasks import as_json
from assay.records.digests import digest
from assay.records.report import Change, MetricReport
from assay.records.results import NOT_JUDGED, Column, Result, Review, Ruling, Side
from assay.runs.record import RunRecord
from assay.server.summaries import held_parts, keep_parts
from assay.store import Store

_MOST_IDS = 20


class Paired(Struct, frozen=True):
    cases: int
    change: Change
    """With only the first few ids of the fixed and the regressed."""
    fixed: int
    regressed: int


class _Match(Struct, frozen=True, gc=False):
    old: int
    new: int
    same_answer: bool


def paired_changes(store: Store, old: str, new: str, metrics: Sequence[str]) -> dict[str, Paired]:
    """Of those `metrics` that have cases in both runs. It reads both runs whole, so the result is kept."""
    part = digest(["paired", old, metrics])[-16:]
    if (content := held_parts(store, [new], part).get(new)) is None:
        with stored_record(store, old) as before, stored_record(store, new) as after:
            content = as_json(_pair(before, after, metrics))
        keep_parts(store, new, {part: content})
    return msgspec.json.decode(content, type=dict[str, Paired])


def _pair(old: RunRecord, new: RunRecord, metrics: Sequence[str]) -> dict[str, Paired]:
    if not (matches := list(_matches(old, new))):
        return {}
    columns = {name: _column(old, new, name, matches) for name in metrics}
    look = min(filter(None, (old.look, new.look)), default=None)
    review = Review((*_chosen(old, "baseline"), *_chosen(new, "candidate")))
    policy = structs.replace(new.policy, metrics={name: new.policy.metrics[name] for name in metrics})
    reports = decide_results(policy, new.index, columns, new.judges, review, look).metrics
    return {name: _brief(report, report.change) for name, report in reports.items() if report.cases and report.change}


def _matches(old: RunRecord, new: RunRecord) -> Iterator[_Match]:
    """An id that has come to stand for another question, or another right answer, is another case."""
    shared = sorted(set(old.index.ids) & set(new.index.ids))
    theirs, ours = (record.inputs.rows(list(map(record.index.position, shared))) for record in (old, new))
    for was, now in zip(theirs, ours, strict=True):
        if was.case == now.case or fingerprint(was.case).expectation == fingerprint(now.case).expectation:
            before, after = (
                (each.answer, each.retrieved, each.earlier_turns) for each in (was.candidate, now.candidate)
            )
            yield _Match(was.position, now.position, was.case == now.case and before == after)


def _column(old: RunRecord, new: RunRecord, metric: str, matches: Sequence[_Match]) -> Column:
    candidate: list[Result | None] = [None] * len(new.index.ids)
    baseline = candidate.copy()
    for match in matches:
        was, now = old.columns[metric].candidate[match.old], new.columns[metric].candidate[match.new]
        if was and now and was is not NOT_JUDGED:
            one_vote = match.same_answer and was.source == now.source == "judge" and was.score == now.score
            baseline[match.new] = structs.replace(was, source="identical") if one_vote else was
            candidate[match.new] = now
    return Column(candidate, baseline)


def _chosen(record: RunRecord, side: Side) -> Iterator[Ruling]:
    """Each run's audit drew its own cases, so neither is a random sample of pairs."""
    for ruling in record.review.rulings:
        if ruling.side == "candidate":
            yield structs.replace(ruling, side=side, sampling_probability=None)


def _brief(report: MetricReport, change: Change) -> Paired:
    first = structs.replace(change, fixed=change.fixed[:_MOST_IDS], regressed=change.regressed[:_MOST_IDS])
    return Paired(report.cases, first, len(change.fixed), len(change.regressed))
