"""What pages show of stored runs: a report cut down, and the change between two runs."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct, structs

from assay.files.ledger import fingerprint
from assay.gate.verdict import decide_results
from assay.labels.review.plan import regressed_cases, subject_of
from assay.labels.tasks import MAX_ITEMS
from assay.records.digests import digest
from assay.records.messages import language
from assay.records.report import Change, MetricReport, Report, RunMeta
from assay.records.results import NOT_JUDGED, Column, Result, Review, Ruling, Side
from assay.runs.book.keeping import stored_record
from assay.runs.notices import reworded
from assay.runs.record import META, REPORT, RunRecord
from assay.runs.run import Run
from assay.store import Store
from assay.store.labelling import as_json
from assay.store.runs import held_parts, keep_parts, stored_file, stored_json
from assay.version import VERSION

_MOST_REASONS = 20
_MOST_SLICES = 10
_REGRESSED = "regressed"
_MOST_IDS = 20


class Summary(Struct, frozen=True):
    report: Report
    """It has no lists of cases, and only the slices that stand in the way of a PASS."""
    regressed: int
    unexplained: int

    @property
    def subject(self) -> str:
        return subject_of(self.report.manifest)


def stored_report(store: Store, run_id: str) -> Report:
    """Return a run's report in the reader's language."""
    return reworded(stored_json(store, run_id, REPORT, Report), stored_json(store, run_id, META, RunMeta).language)


def full_report(store: Store, run_id: str) -> bytes:
    """Return a run's report.html, which is made again for a reader of the other language."""
    meta = stored_json(store, run_id, META, RunMeta)
    if meta.language == language():
        return stored_file(store, run_id, "report.html")
    report = stored_report(store, run_id)
    with stored_record(store, run_id) as record:
        return Run(record, report, meta).documents()["report.html"]


def summaries(store: Store, run_ids: Sequence[str]) -> list[Summary]:
    """Return the summary of each of these runs, in the reader's language."""
    return [msgspec.json.decode(content, type=Summary) for content in _parts(store, run_ids, _summary_part())]


def regressed_in(store: Store, run_id: str) -> list[str]:
    """List the ids of a run's regressed cases."""
    return msgspec.json.decode(_parts(store, [run_id], _REGRESSED)[0], type=list[str])


def _summary_part() -> str:
    """Another version may word a report differently, so each version keeps its own summary."""
    return digest([VERSION, language()])[-16:]


def _parts(store: Store, run_ids: Sequence[str], part: str) -> list[str]:
    held = held_parts(store, run_ids, part)
    return [held.get(run_id) or _summarise(store, run_id)[part] for run_id in run_ids]


def _summarise(store: Store, run_id: str) -> dict[str, str]:
    report = stored_report(store, run_id)
    regressed = regressed_cases(report.metrics)
    unexplained = {case for metric in report.metrics.values() for case in metric.unexplained}
    parts = {
        _summary_part(): as_json(Summary(_cut_down(report), len(regressed), len(unexplained))),
        _REGRESSED: as_json(regressed[:MAX_ITEMS]),
    }
    keep_parts(store, run_id, parts)
    return parts


def _cut_down(report: Report) -> Report:
    return structs.replace(
        report,
        reasons=[structs.replace(reason, cases=[]) for reason in report.reasons[:_MOST_REASONS]],
        metrics={name: _figures(metric) for name, metric in report.metrics.items()},
        attribution={},
        grounding=None,
    )


def _figures(metric: MetricReport) -> MetricReport:
    at_risk = [part for verdict in ("BLOCK", "REVIEW") for part in metric.slices if part.verdict == verdict]
    return structs.replace(
        metric,
        change=metric.change and structs.replace(metric.change, fixed=[], regressed=[]),
        slices=at_risk[:_MOST_SLICES],
        unknown_ids=[],
        failed_outright=[],
        unresolved=[],
        unexplained=[],
    )


class Paired(Struct, frozen=True):
    cases: int
    change: Change
    """It names only the first few fixed and regressed cases."""
    fixed: int
    regressed: int


class _Match(Struct, frozen=True, gc=False):
    old: int
    new: int
    same_answer: bool


def paired_changes(store: Store, old: str, new: str, metrics: Sequence[str]) -> dict[str, Paired]:
    """Compare two runs case by case, as if the old one had been the new one's baseline, on each metric they share."""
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
    paired = {}
    for name, report in reports.items():
        if report.cases and (change := report.change):
            brief = structs.replace(change, fixed=change.fixed[:_MOST_IDS], regressed=change.regressed[:_MOST_IDS])
            paired[name] = Paired(report.cases, brief, len(change.fixed), len(change.regressed))
    return paired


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


def instrument(report: Report, metric: str) -> tuple[str | None, ...]:
    """Return the digests of what a metric was measured with."""
    manifest, judge = report.manifest, report.policy.metrics[metric].judge or ""
    return manifest.checks.get(metric), manifest.judges.get(judge), manifest.rubrics.get(judge)
