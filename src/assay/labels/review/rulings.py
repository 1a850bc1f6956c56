"""From a reviewed run to its new report."""

from pathlib import Path

from assay.runs.folder import clear_folder, publish, workspace
from assay.runs.record import RunRecord
from assay.runs.run import Run
from assay.store import Store


def publish_review(
    record: RunRecord, reviews: str, out: Path, store: Store, retest: int = 0, attempt_key: str | None = None
) -> Run:
    """Write and store a new report that names the run `reviews` as the one that it replaces."""
    record.reviews = reviews
    clear_folder(out)
    with workspace(out) as work:
        return publish(record, work, out, store, retest, attempt_key)
