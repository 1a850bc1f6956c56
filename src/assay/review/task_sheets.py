"""Sheets of a task in the store."""

from pathlib import Path

import msgspec

from assay.errors import InputError
from assay.files.writing import write_rows
from assay.messages import t
from assay.review.consensus import Consensus, reach_consensus
from assay.review.offers import record_label
from assay.review.records import Task
from assay.review.sheets import Sheets
from assay.review.tasks import read_items, recorded
from assay.store import Store


def _sheets(store: Store, task: Task) -> Sheets:
    return Sheets(read_items(store, task), task.questions, task.salt)


def export_sheet(store: Store, task: Task, path: Path, *, disputes: bool = False, person: str | None = None) -> int:
    """The items that still need a label from someone like `person`, or with `disputes` an arbitration."""
    sheets, consensus = _sheets(store, task), recorded(store, task).consensus

    def wanted(found: Consensus) -> bool:
        return person not in found.votes and (found.disputed if disputes else len(found.votes) < task.labellers)

    positions = [at for at in sheets.items if wanted(consensus.get(at) or Consensus(task.labellers))]
    if not positions:
        raise InputError(t("Nothing is left to put on a sheet."))
    return sheets.write(path, positions, consensus if disputes else None)


def import_sheet(store: Store, task: Task, path: Path, person: str, *, may_arbitrate: bool = True) -> int:
    """Record a filled sheet, all of it or none. Returns how many labels were new: importing it twice adds nothing."""
    labels, added = _sheets(store, task).read(path, person), 0
    with store.writing(exclusive=True) as connection:
        consensus = reach_consensus(recorded(store, task, connection).labels, task.labellers)
        for label in labels:
            found, arbitrates = consensus[label.position], label.purpose == "arbitration"
            if arbitrates and not may_arbitrate:
                raise InputError(t("This is an arbitrator's sheet."), path)
            earlier = found.arbitration if arbitrates else found.votes.get(label.person)
            if earlier is None or (earlier.label, earlier.grounds) != (label.label, label.grounds):
                record_label(connection, task, label)
                added += 1
    return added


def export_history(store: Store, task: Task, path: Path) -> int:
    """Every record of the task, in the order that they came. This is not blind."""
    items = read_items(store, task)
    rows = []
    for label in recorded(store, task).labels:
        item = items[label.position]
        about = {"id": item.case.id, "metric": item.metric, "side": item.side}
        said = {"person": label.person, "purpose": label.purpose, "label": label.label, "created_at": label.created_at}
        rows.append(
            about | {"sampling_probability": item.sampling_probability} | said | msgspec.to_builtins(label.grounds)
        )
    return write_rows(path, rows)
