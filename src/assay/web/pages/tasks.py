"""Labelling tasks: drawing one, its progress, its sheets and its results."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response, UploadFile

from assay.messages import t
from assay.review.drawing import DEFAULT_SIZE, draw_from_file, draw_from_run
from assay.review.fatigue import steadiness
from assay.review.gold import judge_disagreements, read_tags, tag_disagreement
from assay.review.offers import answers_given
from assay.review.queue import find_run, run_of_task
from assay.review.records import Tag, Task
from assay.review.task_sheets import export_sheet, import_sheet
from assay.review.tasks import Progress, find_task, list_tasks, recorded, task_outcomes, task_progress
from assay.service import audit
from assay.service.users import Role, User
from assay.web.access import LABELS, VIEWS, Approver, Arbitrator, Labeller, page_user
from assay.web.forms import PAGE_SIZE, Number, PageNumber, SheetFormat, Text, scratch_folder, uploaded
from assay.web.responses import download, go_to, page
from assay.web.site import CurrentSite, Site

router = APIRouter()

Member = Annotated[User, Depends(page_user(*VIEWS, *LABELS))]
Reader = Annotated[User, Depends(page_user(*VIEWS, Role.ARBITRATOR))]
Tagger = Annotated[User, Depends(page_user(Role.APPROVER, Role.ARBITRATOR))]


def progress_for(site: Site, user: User, task: Task) -> Progress:
    progress = task_progress(site.store, task)
    return progress if user.has(*VIEWS, Role.ARBITRATOR) else progress.blind()


@router.get("/tasks")
def task_list(request: Request, site: CurrentSite, user: Member, number: PageNumber = 1) -> Response:
    found = list_tasks(site.store, None, PAGE_SIZE + 1, (number - 1) * PAGE_SIZE)
    rows = [(task, progress_for(site, user, task)) for task in found[:PAGE_SIZE]]
    return page(request, "tasks.html", rows=rows, number=number, more=len(found) > PAGE_SIZE)


@router.post("/runs/{run_id}/tasks")
def draw_task(
    site: CurrentSite, user: Approver, run_id: str, judge: Text, size: Number = DEFAULT_SIZE, by: Text = "",
    labellers: Number = 2,
) -> Response:  # fmt: skip
    run_id = find_run(site.store, run_id).id
    task = draw_from_run(site.store, run_id, judge, size=size, by=by or None, labellers=labellers, person=user.name)
    return _created(site, task, by)


@router.post("/tasks")
def draw_task_from_file(
    site: CurrentSite, user: Approver, suite: Text, judge: Text, file: UploadFile, size: Number = DEFAULT_SIZE,
    by: Text = "", labellers: Number = 2,
) -> Response:  # fmt: skip
    with uploaded(file) as path:
        task = draw_from_file(
            site.store, site.suite(suite), judge, path, size=size, by=by or None, labellers=labellers, person=user.name
        )
    return _created(site, task, by)


def _created(site: Site, task: Task, by: str) -> Response:
    audit.record(site.store, task.created_by, "task.draw", task.id, run=task.run_id, items=task.size, by=by)
    return go_to(f"/tasks/{task.id}")


@router.get("/tasks/{task_id}")
def task_page(request: Request, site: CurrentSite, user: Member, task_id: str, imported: int | None = None) -> Response:
    task = find_task(site.store, task_id)
    return page(
        request,
        "task.html",
        task=task,
        progress=progress_for(site, user, task),
        given=answers_given(site.store, task, user.name),
        run_id=run_of_task(site.store, task),
        imported=imported,
    )


@router.get("/tasks/{task_id}/sheet.{kind}")
def blind_sheet(site: CurrentSite, user: Labeller, task_id: str, kind: SheetFormat) -> Response:
    # An approver may be fetching it for someone else.
    return _sheet(site, user, task_id, f"{task_id}.{kind}", False, None if user.has(Role.APPROVER) else user.name)


@router.get("/tasks/{task_id}/disputes.{kind}")
def arbitration_sheet(site: CurrentSite, user: Arbitrator, task_id: str, kind: SheetFormat) -> Response:
    return _sheet(site, user, task_id, f"{task_id}-disputes.{kind}", True, user.name)


def _sheet(site: Site, user: User, task_id: str, name: str, disputes: bool, person: str | None) -> Response:
    task = find_task(site.store, task_id)
    with scratch_folder() as folder:
        rows = export_sheet(site.store, task, folder / name, disputes=disputes, person=person)
        audit.record(site.store, user.name, "sheet.export", task.id, rows=rows)
        return download((folder / name).read_bytes(), name)


@router.post("/tasks/{task_id}/sheet")
def take_sheet(site: CurrentSite, user: Labeller, task_id: str, file: UploadFile, person: Text = "") -> Response:
    if person not in ("", user.name) and not user.has(Role.APPROVER):
        raise HTTPException(403, t("Only an approver may hand in another person's sheet."))
    task, person = find_task(site.store, task_id), person or user.name
    with uploaded(file) as path:
        added = import_sheet(site.store, task, path, person, may_arbitrate=user.has(Role.ARBITRATOR))
    audit.record(site.store, user.name, "sheet.import", task.id, person=person, labels=added)
    return go_to(f"/tasks/{task.id}?imported={added}")


@router.get("/tasks/{task_id}/results")
def results(
    request: Request, site: CurrentSite, _user: Reader, task_id: str, everything: bool = False, number: PageNumber = 1
) -> Response:
    """Only settled items are shown, so nobody who has yet to label one learns anything about it."""
    task = find_task(site.store, task_id)
    known, against = recorded(site.store, task), judge_disagreements(site.store, task)
    tags = read_tags(site.store, task)
    settled = {at: found.first_labels for at, found in known.consensus.items() if found.label}
    listed = sorted(settled) if everything else against
    paired = [set(labels.values()) for labels in settled.values() if len(labels) > 1]
    return page(
        request,
        "results.html",
        task=task,
        settled=len(settled),
        against=len(against),
        agreed=(sum(len(labels) == 1 for labels in paired), len(paired)),
        people=steadiness(known.labels),
        outcomes=task_outcomes(site.store, task, listed[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]),
        tags=tags,
        tag_counts=Counter(tags[at] for at in against if at in tags),
        everything=everything,
        number=number,
        more=len(listed) > number * PAGE_SIZE,
    )


@router.post("/tasks/{task_id}/tags")
def tag(
    site: CurrentSite, user: Tagger, task_id: str, position: Number, tag: Annotated[Tag, Form()], back: Text = "/"
) -> Response:
    tag_disagreement(site.store, find_task(site.store, task_id), position, tag, user.name)
    audit.record(site.store, user.name, "disagreement.tag", task_id, item=position, tag=tag)
    return go_to(f"{back}#item-{position}")
