"""Why a regressed case is acceptable. This part of a review is not blind: it is about which version did what."""

from collections.abc import Mapping, Sequence

from assay.labels.blind import checked_text
from assay.labels.review.items import subject_of
from assay.labels.tasks import MAX_ITEMS
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.report import MetricReport
from assay.runs.record import RunRecord
from assay.store import Store
from assay.store.reviews import Regression, add_regressions, keep_explanation, read_regressions


def regressed_cases(metrics: Mapping[str, MetricReport]) -> list[str]:
    """List the regressed cases, first those for which the policy demands an explanation."""
    demanded = (case for report in metrics.values() for case in report.unexplained)
    others = (case for report in metrics.values() if report.change for case in report.change.regressed)
    return list(dict.fromkeys([*demanded, *others]))


def regressions_in(record: RunRecord, cases: Sequence[str]) -> list[Regression]:
    """Read these cases of a run, each with both versions' answers."""
    return [
        Regression(
            row.case.id, row.case.input, (row.baseline and row.baseline.answer) or "", row.candidate.answer or ""
        )
        for row in record.inputs.rows([record.index.position(case) for case in cases[:MAX_ITEMS]])
    ]


def index_regressions(store: Store, record: RunRecord, cases: Sequence[str]) -> None:
    """Keep these cases where a page can read a few of them without opening the run."""
    add_regressions(store, subject_of(record.manifest), regressions_in(record, cases))


def add_explanation(store: Store, subject: str, case: str, text: str, person: str) -> None:
    """Record why a case's regression is acceptable."""
    if not read_regressions(store, subject, [case]):
        raise InputError(t("The case '{id}' did not regress in this run.", id=case))
    if not (text := checked_text(text)):
        raise InputError(t("Write why this regression is acceptable."))
    keep_explanation(store, subject, case, text, person)
