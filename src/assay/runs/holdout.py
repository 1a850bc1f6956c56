"""A run's entry in the ledger, made before any answer is generated or scored."""

from typing import Any

from assay.errors import InputError
from assay.files.shapes import CASE, RowReader, Table
from assay.manifest.ledger import Ledger, fingerprint
from assay.messages import t
from assay.records.report import Notice
from assay.suite import Suite

PURPOSE = "run"


def gate_thresholds(suite: Suite) -> dict[str, Any]:
    return {
        name: {**policy.thresholds, "slices": policy.slices, "hard": policy.hard, "basis": policy.basis}
        for name, policy in suite.policy.metrics.items()
        if policy.gates
    }


def open_holdouts(suite: Suite, table: Table) -> list[Notice]:
    """Count this use of each frozen holdout that the cases touch. Raises InputError if it may not be opened."""
    ledger = Ledger(suite.folder)
    if not ledger.sets:
        return []
    cases = [fingerprint(case) for _, case in RowReader(CASE, table)]
    holdouts = [frozen for frozen, _ in ledger.sharing(cases, "holdout")]
    live = [frozen for frozen in holdouts if not ledger.retirement(frozen)]
    notices = [Notice("retired_holdout", why) for frozen in holdouts if (why := ledger.why_retired(frozen))]
    if edited := ledger.edited(table.path, cases):
        if ledger.latest(table.path) in live:
            raise InputError(edited)
        notices.append(Notice("changed_since_freeze", edited))
    thresholds = gate_thresholds(suite)
    for frozen in live:
        if moved := ledger.moved_thresholds(frozen, PURPOSE, thresholds, whole=suite.profile is None):
            raise suite.document.error(moved)
    for frozen in live:
        ledger.use(frozen, PURPOSE, thresholds)
        message = t(
            "This is use {count} of {limit} of the holdout {name}. Commit the ledger.",
            count=len(ledger.uses(frozen)),
            limit=frozen.max_uses,
            name=frozen.name,
        )
        notices.append(Notice("holdout_used", message))
    return notices
