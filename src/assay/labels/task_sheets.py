"""Sheets of a task in the store."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from assay.files.writing import write_rows
from assay.labels.consensus import Consensus, disputes_for
from assay.labels.offers import items_left, record_label, require_finished
from assay.labels.records import Grounds, Label, Task
from assay.labels.sheets import Sheets
from assay.labels.tasks import read_items, recorded
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.people import same_person
from assay.store import Store


def _sheets(store: Store, task: Task) -> Sheets:
    return Sheets(read_items(store, task), task.questions, task.salt)


def export_sheet(store: Store, task: Task, path: Path, *, disputes: bool = False, person: str | None = None) -> int:
    """Write the items that still need a label, or with `disputes` an arbitration, that `person` could give."""
    sheets, consensus = _sheets(store, task), recorded(store, task).consensus
    if disputes:
        if person:
            require_finished(store, task, person)
        positions = sorted(disputes_for(consensus, person or ""))
    else:
        positions = items_left(store, task, person or "")
    if not positions:
        raise InputError(t("Nothing is left to put on a sheet."))
    return sheets.write(path, positions, consensus if disputes else None)


@dataclass
class HandedIn:
    """What became of a sheet's rows."""

    added: int = 0
    corrected: int = 0
    """How many of the added labels replace one that the same person gave before."""
    outdated: int = 0
    """Rows that were left out because they repeat a label that has been corrected since."""

    def remarks(self) -> list[str]:
        """Say what the sheet replaced and what was left out, where there is anything to say."""
        corrected = t("Labels that replace this person's earlier ones: {count}.", count=self.corrected)
        outdated = t(
            "Rows left out because they repeat a label that was corrected since: {count}. "
            "To go back to such a label, give a new reason with it.",
            count=self.outdated,
        )
        return [corrected] * bool(self.corrected) + [outdated] * bool(self.outdated)


def hand_in_sheet(store: Store, task: Task, path: Path, person: str, *, may_arbitrate: bool = True) -> HandedIn:
    """Record a filled sheet, all of it or none. What this person has said before is never recorded again."""
    labels, taken = _sheets(store, task).read(path, person), HandedIn()
    with store.writing(exclusive=True) as connection:
        known, said = recorded(store, task, connection), defaultdict(list)
        for label in known.labels:
            if label.purpose != "repeat" and same_person(label.person, person):
                said[label.position, label.purpose == "arbitration"].append(label)
        for label in labels:
            found = known.consensus.get(label.position) or Consensus(task.labellers)
            arbitrates = label.purpose == "arbitration"
            if arbitrates and not may_arbitrate:
                raise InputError(t("This is an arbitrator's sheet."), path)
            current, history = found.in_place_of(label), said[label.position, arbitrates]
            own = current if current and same_person(current.person, person) else None
            if own and _adds_nothing(label, own):
                continue
            if any(_adds_nothing(label, earlier) for earlier in history):
                taken.outdated += 1
                continue
            record_label(connection, task, _with_earlier_grounds(label, own))
            taken.added += 1
            taken.corrected += bool(history)
    return taken


def _filled(grounds: Grounds) -> dict[str, Any]:
    return {name: value for name, value in msgspec.structs.asdict(grounds).items() if value}


def _adds_nothing(label: Label, earlier: Label) -> bool:
    return label.label == earlier.label and _filled(label.grounds).items() <= _filled(earlier.grounds).items()


def _with_earlier_grounds(label: Label, earlier: Label | None) -> Label:
    """A sheet never shows stored grounds, so an empty cell beside an unchanged label does not remove them."""
    if earlier is None or earlier.label != label.label:
        return label
    return msgspec.structs.replace(label, grounds=Grounds(**_filled(earlier.grounds) | _filled(label.grounds)))


def export_history(store: Store, task: Task, path: Path) -> int:
    """Write every record of a task in the order that they came, and return how many. The file is not blind."""
    items = read_items(store, task)
    rows = []
    for label in recorded(store, task).labels:
        item = items[label.position]
        about: dict[str, Any] = {"id": item.case.id, "metric": item.metric, "side": item.side}
        about |= {"sampling_probability": item.sampling_probability}
        said = {"person": label.person, "purpose": label.purpose, "label": label.label, "created_at": label.created_at}
        rows.append(about | said | msgspec.to_builtins(label.grounds))
    return write_rows(path, rows)
