"""A run's report cut down to what a page shows. It is made when first asked for, and kept in the store."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct, structs
from sqlalchemy import select

from assay.gate.reasons import conclude, explain
from assay.labels.review.explanations import regressed_cases
from assay.labels.review.items import subject_of
from assay.labels.tasks import MAX_ITEMS, as_json
from assay.records.messages import language
from assay.records.qualification import Qualification
from assay.records.report import MetricReport, Report, RunMeta
from assay.runs.notices import verdict_notices
from assay.runs.record import META, REPORT
from assay.store import Store
from assay.store.runs import stored_json
from assay.store.tables.labelling import run_summaries
from assay.store.tables.runs import runs

_MOST_REASONS = 20
_MOST_SLICES = 10
_REGRESSED = "regressed"


class Summary(Struct, frozen=True):
    report: Report
    """Without its lists of cases, and with only the slices that stand in the way of a PASS."""
    regressed: int
    unexplained: int

    @property
    def subject(self) -> str:
        return subject_of(self.report.manifest)


def suite_names(store: Store) -> list[str]:
    with store.reading() as connection:
        return sorted(connection.scalars(select(runs.c.suite).distinct()))


def summaries(store: Store, run_ids: Sequence[str]) -> list[Summary]:
    """In the reader's language."""
    return [msgspec.json.decode(content, type=Summary) for content in _parts(store, run_ids, language())]


def regressed_in(store: Store, run_id: str) -> list[str]:
    return msgspec.json.decode(_parts(store, [run_id], _REGRESSED)[0], type=list[str])


def held_parts(store: Store, run_ids: Sequence[str], part: str) -> dict[str, str]:
    query = select(*run_summaries.c["run_id", "content"]).where(run_summaries.c.part == part)
    with store.reading() as connection:
        return dict(connection.execute(query.where(run_summaries.c.run_id.in_(run_ids))).all())


def keep_parts(store: Store, run_id: str, parts: Mapping[str, str]) -> None:
    with store.writing(exclusive=True) as connection:
        held = set(connection.scalars(select(run_summaries.c.part).where(run_summaries.c.run_id == run_id)))
        for part in parts.keys() - held:
            connection.execute(run_summaries.insert(), {"run_id": run_id, "part": part, "content": parts[part]})


def _parts(store: Store, run_ids: Sequence[str], part: str) -> list[str]:
    held = held_parts(store, run_ids, part)
    return [held.get(run_id) or _summarise(store, run_id)[part] for run_id in run_ids]


def _summarise(store: Store, run_id: str) -> dict[str, str]:
    report = stored_json(store, run_id, REPORT, Report)
    if stored_json(store, run_id, META, RunMeta).language != language():
        report = _translated(report)
    regressed = regressed_cases(report.metrics)
    unexplained = {case for metric in report.metrics.values() for case in metric.unexplained}
    parts = {
        language(): as_json(Summary(_cut_down(report), len(regressed), len(unexplained))),
        _REGRESSED: as_json(regressed[:MAX_ITEMS]),
    }
    keep_parts(store, run_id, parts)
    return parts


def _translated(report: Report) -> Report:
    judges = {name: _reworded(judge) for name, judge in report.judges.items()}
    reasons = explain(report.policy, report.metrics, judges)
    derived = {notice.code: notice for notice in verdict_notices(report)}
    return structs.replace(
        report,
        judges=judges,
        reasons=reasons,
        conclusion=conclude(report.verdict, reasons, report.metrics),
        notices=[derived.get(notice.code, notice) for notice in report.notices],
    )


def _reworded(judge: Qualification) -> Qualification:
    wording = judge.wordings.get(language())
    return structs.replace(judge, problems=wording.problems, next_step=wording.next_step) if wording else judge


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
