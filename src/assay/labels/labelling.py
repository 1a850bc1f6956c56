"""`assay label`: a suite's labelling tasks from this machine. Each step goes to the activity log."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from assay.labels import gold, sheets
from assay.labels.drawing import DEFAULT_SIZE, draw_from_file, draw_from_run
from assay.labels.records import Task
from assay.labels.review.queue import follow_corrections
from assay.labels.tasks import Progress, fill_from_book, find_task, list_tasks, share_task, task_progress
from assay.records.errors import InputError
from assay.records.messages import chosen_language, t, using_language
from assay.records.people import local_person
from assay.runs.run import Run
from assay.store import Store, activity, open_store
from assay.store.reviews import list_runs
from assay.suite import Suite
from assay.suite.sources import PathLike, suite_from


@dataclass(frozen=True)
class ImportedSheet:
    added: int
    """Labels that were new: importing a sheet twice adds nothing."""
    task: Task
    progress: Progress
    remarks: list[str]
    """Sentences about the rows that corrected a label, or that were left out as outdated."""


@contextmanager
def _opened(suite: PathLike | Suite, store: PathLike | Store | None) -> Iterator[tuple[Suite, Store]]:
    loaded = suite_from(suite)
    with using_language(chosen_language() or loaded.spec.language), open_store(store, loaded.default_store) as opened:
        yield loaded, opened


def draw_task(
    suite: PathLike | Suite,
    judge: str,
    *,
    run: str | Run | None = None,
    data: PathLike | None = None,
    size: int = DEFAULT_SIZE,
    by: str | None = None,
    labellers: int = 2,
    store: PathLike | Store | None = None,
) -> Task:
    """Draw answers for people to label: from the file `data`, or from a run, by default the newest.

    Example: `task = assay.draw_task("assay.yaml", "correct", size=200, by="verdict")`
    """
    run = run.meta.run_id if isinstance(run, Run) else run
    with _opened(suite, store) as (loaded, opened):
        person = local_person()
        if data:
            task = draw_from_file(
                opened, loaded, judge, Path(data), size=size, by=by, labellers=labellers, person=person
            )
        elif run := run or next((newest.id for newest in list_runs(opened, loaded.name, 1)), None):
            task = draw_from_run(opened, run, judge, size=size, by=by, labellers=labellers, person=person, suite=loaded)
        else:
            raise InputError(t("This suite has no run yet. Run it, or name a file of answers with --data."))
        activity.record(opened, person, "task.draw", task.id, run=task.run_id, items=task.size, by=by or "")
    return task


def labelling_tasks(suite: PathLike | Suite, *, store: PathLike | Store | None = None) -> list[tuple[Task, Progress]]:
    """List the suite's tasks and how far each is, the newest first.

    Example: `task, progress = assay.labelling_tasks("assay.yaml")[0]`
    """
    with _opened(suite, store) as (loaded, opened):
        return [(task, task_progress(opened, task)) for task in list_tasks(opened, loaded.name)]


def export_sheet(
    suite: PathLike | Suite,
    task: str,
    sheet: PathLike,
    *,
    disputes: bool = False,
    store: PathLike | Store | None = None,
) -> int:
    """Write a task's open items, or its `disputes`, as a blind sheet, and return its number of rows.

    Example: `assay.export_sheet("assay.yaml", task.id, "ann.xlsx")`
    """
    with _opened(suite, store) as (loaded, opened):
        found = find_task(opened, task)
        fill_from_book(opened, found, loaded.folder)
        rows = sheets.export_sheet(opened, found, Path(sheet), disputes=disputes)
        activity.record(opened, local_person(), "sheet.export", task, rows=rows)
    return rows


def import_sheet(
    suite: PathLike | Suite, task: str, sheet: PathLike, person: str, *, store: PathLike | Store | None = None
) -> ImportedSheet:
    """Record the sheet that `person` filled in, all of it or none.

    Example: `assay.import_sheet("assay.yaml", task.id, "ann.xlsx", "ann").added`
    """
    with _opened(suite, store) as (loaded, opened):
        found = find_task(opened, task)
        taken = sheets.hand_in_sheet(opened, found, Path(sheet), person)
        activity.record(opened, local_person(), "sheet.import", task, person=person, labels=taken.added)
        share_task(opened, found, loaded.folder)
        follow_corrections(opened, lambda name: loaded if name == loaded.name else None)
        return ImportedSheet(taken.added, found, task_progress(opened, found), taken.remarks())


def export_gold(
    suite: PathLike | Suite, judge: str, *, out: PathLike | None = None, store: PathLike | Store | None = None
) -> tuple[Path, int]:
    """Write a judge's settled labels as a gold file, and return the file and its number of rows.

    Example: `path, rows = assay.export_gold("assay.yaml", "correct")`
    """
    with _opened(suite, store) as (loaded, opened):
        path, rows = gold.export_gold(opened, loaded, judge, Path(out) if out else None)
        activity.record(opened, local_person(), "gold.export", f"{loaded.name}/{judge}", rows=rows)
    return path, rows


def export_history(suite: PathLike | Suite, task: str, out: PathLike, *, store: PathLike | Store | None = None) -> int:
    """Write every record of a task as it came, and return how many there are.

    Example: `assay.export_history("assay.yaml", task.id, "history.csv")`
    """
    with _opened(suite, store) as (_, opened):
        rows = sheets.export_history(opened, find_task(opened, task), Path(out))
        activity.record(opened, local_person(), "history.export", task, rows=rows)
    return rows
