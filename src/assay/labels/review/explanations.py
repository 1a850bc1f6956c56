"""Why a regressed case is acceptable. This part of a review is not blind: it is about which version did what."""

from collections.abc import Mapping, Sequence

import msgspec
from sqlalchemy import select

from assay.labels.blind import checked_text
from assay.labels.review.items import subject_of
from assay.labels.tasks import MAX_ITEMS, as_json
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.report import MetricReport
from assay.records.results import Explanation
from assay.records.rows import Record
from assay.runs.record import RunRecord
from assay.store import Store
from assay.store.database import now
from assay.store.tables.labelling import explanations, regressions


class Regression(Record, frozen=True):
    id: str
    input: str
    baseline: str
    candidate: str


def regressed_cases(metrics: Mapping[str, MetricReport]) -> list[str]:
    """Those for which the policy demands an explanation come first."""
    demanded = (case for report in metrics.values() for case in report.unexplained)
    others = (case for report in metrics.values() if report.change for case in report.change.regressed)
    return list(dict.fromkeys([*demanded, *others]))


def regressions_in(record: RunRecord, cases: Sequence[str]) -> list[Regression]:
    return [
        Regression(
            row.case.id, row.case.input, (row.baseline and row.baseline.answer) or "", row.candidate.answer or ""
        )
        for row in record.inputs.rows([record.index.position(case) for case in cases[:MAX_ITEMS]])
    ]


def index_regressions(store: Store, record: RunRecord, cases: Sequence[str]) -> None:
    """Keep these cases where a page can read a few of them without opening the run."""
    subject, found = subject_of(record.manifest), regressions_in(record, cases)
    with store.writing(exclusive=True) as connection:
        held = set(connection.scalars(select(regressions.c.case_id).where(regressions.c.subject == subject)))
        new = [
            {"subject": subject, "case_id": each.id, "content": as_json(each)} for each in found if each.id not in held
        ]
        if new:
            connection.execute(regressions.insert(), new)


def read_regressions(store: Store, subject: str, cases: Sequence[str]) -> dict[str, Regression]:
    query = select(regressions.c.content).where(regressions.c.subject == subject, regressions.c.case_id.in_(cases))
    with store.reading() as connection:
        found = [msgspec.json.decode(content, type=Regression) for content in connection.scalars(query)]
    return {regression.id: regression for regression in found}


def add_explanation(store: Store, subject: str, case: str, text: str, person: str) -> None:
    """Record why a case's regression is acceptable."""
    if not read_regressions(store, subject, [case]):
        raise InputError(t("The case '{id}' did not regress in this run.", id=case))
    if not (text := checked_text(text)):
        raise InputError(t("Write why this regression is acceptable."))
    row = {"subject": subject, "case_id": case, "text": text, "person": person, "created_at": now()}
    with store.writing() as connection:
        connection.execute(explanations.insert(), row)


def read_explanations(store: Store, subject: str) -> dict[str, Explanation]:
    """Each case's newest."""
    query = select(*explanations.c["case_id", "text", "person"]).where(explanations.c.subject == subject)
    with store.reading() as connection:
        return {row.case_id: Explanation(*row) for row in connection.execute(query.order_by(explanations.c.id))}
