"""A run's entry in the ledger, made before any answer is generated or scored."""

from collections.abc import Iterator, Sequence
from typing import Any

from assay.files.ledger import Fingerprint, Ledger, fingerprint, shared_groups, short_digest
from assay.files.shapes import CASE, RowReader, Table
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.notice_codes import FROZEN_CASES_CHANGED, RETIRED_HOLDOUT
from assay.records.phrases import phrase
from assay.records.report import Notice
from assay.store import Store
from assay.suite import Suite

PURPOSE = "run"
_BLANK = short_digest("")


def gate_thresholds(suite: Suite) -> dict[str, Any]:
    """Return the thresholds of each metric that gates, as the ledger records them."""
    return {
        name: {**policy.thresholds, "slices": policy.slices, "hard": policy.hard, "basis": policy.basis}
        for name, policy in suite.policy.metrics.items()
        if policy.gates
    }


def _retired(ledger: Ledger, cases: Sequence[Fingerprint]) -> Iterator[Notice]:
    """Name each retired holdout that the run rests on: most of the cases are its, or most of its cases are here.

    Cases that someone has since frozen as a regression set have a new job, and so do the few that a fix was aimed at.
    """
    retired = [(frozen, why) for frozen in ledger.sets if (why := ledger.why_retired(frozen))]
    for frozen, why in {frozen.digest: (frozen, why) for frozen, why in retired if frozen.role == "holdout"}.values():
        later = (other for other in ledger.sets[ledger.sets.index(frozen) :] if other.role == "regression")
        reused = {_identity(case) for other in later for case in ledger.members(other)}
        members = ledger.members(frozen)
        spent, groups = set(map(_identity, members)), shared_groups(cases, members)
        ours = {_identity(case): case.group in groups for case in cases}
        count = sum((in_group or case in spent) and case not in reused for case, in_group in ours.items())
        if 2 * count > min(len(ours), len(spent)):
            yield Notice.of(RETIRED_HOLDOUT, why)


def _identity(case: Fingerprint) -> str:
    """Identify a case by its question and expected answer, so that a copy under a new id is known."""
    return case.content if case.question == _BLANK else case.expectation


def open_holdouts(suite: Suite, table: Table, store: Store, may_spend: bool = True) -> list[Notice]:
    """Count this use of each frozen holdout that the cases touch. Raises InputError if it may not be opened."""
    ledger = Ledger(suite.folder)
    if not ledger.sets:
        return []
    cases = [fingerprint(case) for _, case in RowReader(CASE, table)]
    holdouts = [frozen for frozen, _ in ledger.sharing(cases, "holdout")]
    live = [frozen for frozen in holdouts if not ledger.retirement(frozen)]
    if live and not may_spend:
        problem = t(
            "These cases belong to the holdout {name}, and each look at it spends one of its uses. "
            "Use your development set for a partial or watched run.",
            name=live[0].name,
        )
        raise InputError(problem, table.path)
    notices = list(_retired(ledger, cases))
    if edited := ledger.edited(table.path, cases):
        if ledger.latest(table.path) in live:
            raise InputError(edited)
        code = "changed_since_freeze" if ledger.only_grew(table.path, cases) else FROZEN_CASES_CHANGED
        notices.append(Notice.of(code, edited))
    thresholds = gate_thresholds(suite)
    for frozen in live:
        if moved := ledger.moved_thresholds(frozen, PURPOSE, thresholds, whole=suite.profile is None):
            raise suite.document.error(moved)
    if live and store.exists:
        # A store that cannot be written would end the run after the use was spent.
        with store.writing():
            pass
    for frozen in live:
        ledger.use(frozen, PURPOSE, thresholds)
        message = phrase(
            "This is use {count} of {limit} of the holdout {name}. Commit the ledger.",
            count=len(ledger.uses(frozen)),
            limit=frozen.max_uses,
            name=frozen.name,
        )
        notices.append(Notice.of("holdout_used", message))
    return notices
