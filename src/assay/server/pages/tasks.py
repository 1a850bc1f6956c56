"""The pages of labelling tasks: drawing one, and its progress, sheets and results."""

from collections import Counter
from functools import lru_cache
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response, UploadFile

from assay.labels import offers
from assay.labels.blind import show
from assay.labels.calibration.latest import JudgeVerdict, verdicts_on
from assay.labels.consensus import steadiness
from assay.labels.drawing import DEFAULT_SIZE, draw_from_file, draw_from_run
from assay.labels.gold import read_tags
from assay.labels.records import Item, Tag, Task
from assay.labels.review.queue import follow_corrections, queues_of, refresh_queue, run_of_task
from assay.labels.sheets import HandedIn, export_sheet, hand_in_sheet
from assay.labels.tasks import Progress, find_task, list_tasks, read_items, recorded, task_outcomes, task_progress
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.people import same_person
from assay.records.text import printable
from assay.server.pages.common import (
    PAGE_SIZE,
    Number,
    PageNumber,
    Text,
    download,
    go_to,
    page,
    scratch_folder,
    uploaded,
)
from assay.server.site import LABELS, VIEWS, Approver, Arbitrator, CurrentSite, Labeller, Site, page_user
from assay.store import Store, activity
from assay.store.labelling import add_tag
from assay.store.reviews import find_run, newest_report
from assay.store.task_settings import change_task
from assay.store.users import Role, User

router = APIRouter()

SheetFormat = Literal["xlsx", "csv"]
TaskState = Literal["open", "closed", "left_out"]
Member = Annotated[User, Depends(page_user(*VIEWS, *LABELS))]
Reader = Annotated[User, Depends(page_user(*VIEWS, Role.ARBITRATOR))]
Tagger = Annotated[User, Depends(page_user(Role.APPROVER, Role.ARBITRATOR))]


_LONGEST_NAME = 80
_RUN_COOKIE = "assay_run"


def run_behind(request: Request, site: Site, task: Task) -> str:
    """Return the newest report of the run from which this person came to the task. Runs can share a queue."""
    came_from = request.query_params.get("run") or request.cookies.get(_RUN_COOKIE, "")
    if came_from.isprintable() and any(queue.id == task.id for queue in queues_of(site.store, came_from)):
        return newest_report(site.store, came_from)
    return run_of_task(site.store, task)


def _stays_blind(site: Site, user: User, task: Task) -> bool:
    """Tell whether other people's labels and the judge's verdicts in this task are hidden from this user."""
    return not user.has(*VIEWS) and (
        not user.has(Role.ARBITRATOR) or bool(offers.items_left(site.store, task, user.name))
    )


def progress_for(site: Site, user: User, task: Task) -> Progress:
    """Return a task's progress. Someone who is labelling does not learn whether others agreed with them."""
    progress = task_progress(site.store, task)
    only_arbitrates = user.has(Role.ARBITRATOR) and not offers.answers_given(site.store, task, user.name)
    return progress.blind() if _stays_blind(site, user, task) and not only_arbitrates else progress


def _texts(item: Item) -> tuple[str, frozenset[str | None]]:
    return item.case.input, frozenset(answer.answer for answer in item.answers)


def _asked_elsewhere(site: Site, user: User, task: Task) -> set[int]:
    """Return the positions of the answers that this user could still be asked to label in another task."""
    waiting = {
        _texts(item)
        for other in list_tasks(site.store, task.suite)
        if (left := offers.items_left(site.store, other, user.name))
        for item in read_items(site.store, other, left).values()
    }
    return {at for at, item in read_items(site.store, task).items() if _texts(item) in waiting} if waiting else set()


@router.get("/tasks")
def task_list(request: Request, site: CurrentSite, user: Member, number: PageNumber = 1) -> Response:
    """List the tasks with their progress."""
    found = list_tasks(site.store, None, PAGE_SIZE + 1, (number - 1) * PAGE_SIZE)
    rows = [(task, progress_for(site, user, task)) for task in found[:PAGE_SIZE]]
    return page(request, "tasks.html", rows=rows, number=number, more=len(found) > PAGE_SIZE)


@router.post("/runs/{run_id}/tasks")
def draw_task(
    site: CurrentSite, user: Approver, run_id: str, judge: Text, size: Number = DEFAULT_SIZE, by: Text = "",
    labellers: Number = 2,
) -> Response:  # fmt: skip
    """Draw a labelling task from a run's answers."""
    run = find_run(site.store, run_id)
    task = draw_from_run(
        site.store, run.id, judge, size=size, by=by or None, labellers=labellers, person=user.name,
        suite=site.served(run.suite),
    )  # fmt: skip
    return _created(site, task, by)


@router.post("/tasks")
def draw_task_from_file(
    site: CurrentSite, user: Approver, suite: Text, judge: Text, file: UploadFile, size: Number = DEFAULT_SIZE,
    by: Text = "", labellers: Number = 2,
) -> Response:  # fmt: skip
    """Draw a labelling task from an uploaded file of answers."""
    with uploaded(file) as path:
        task = draw_from_file(
            site.store, site.suite(suite), judge, path, size=size, by=by or None, labellers=labellers, person=user.name
        )
    return _created(site, task, by)


def _created(site: Site, task: Task, by: str) -> Response:
    activity.record(site.store, task.created_by, "task.draw", task.id, run=task.run_id, items=task.size, by=by)
    return go_to(f"/tasks/{task.id}")


@router.get("/tasks/{task_id}")
def task_page(
    request: Request, site: CurrentSite, user: Member, task_id: str, imported: int | None = None, corrected: int = 0,
    outdated: int = 0,
) -> Response:  # fmt: skip
    """Show a task's progress, and what became of the sheet that was just handed in."""
    task = find_task(site.store, task_id)
    run_id, outlook = run_behind(request, site, task), None
    if task.kind == "review":
        task, outlook = refresh_queue(site.store, task, run_id, site.readable(task.suite))
    response = page(
        request,
        "task.html",
        task=task,
        progress=progress_for(site, user, task),
        given=offers.answers_given(site.store, task, user.name),
        run_id=run_id,
        outlook=outlook,
        imported=None if imported is None else HandedIn(imported, corrected, outdated),
        judge=_judge_to_calibrate(site, task),
        blind=_stays_blind(site, user, task),
        left=len(offers.items_left(site.store, task, user.name)),
    )
    if "run" in request.query_params and user.has(*VIEWS):
        response.set_cookie(_RUN_COOKIE, run_id, path=f"/tasks/{task.id}", httponly=True)
    return response


@router.get("/tasks/{task_id}/sheet.{kind}")
def blind_sheet(site: CurrentSite, user: Labeller, task_id: str, kind: SheetFormat) -> Response:
    """Serve a task as a blind sheet."""
    # An approver may be fetching it for someone else.
    return _sheet(site, user, task_id, f"{task_id}.{kind}", False, None if user.has(Role.APPROVER) else user.name)


@router.get("/tasks/{task_id}/disputes.{kind}")
def arbitration_sheet(site: CurrentSite, user: Arbitrator, task_id: str, kind: SheetFormat) -> Response:
    """Serve the items on which people disagree as a sheet."""
    return _sheet(site, user, task_id, f"{task_id}-disputes.{kind}", True, user.name)


def _sheet(site: Site, user: User, task_id: str, name: str, disputes: bool, person: str | None) -> Response:
    task = find_task(site.store, task_id)
    with scratch_folder() as folder:
        rows = export_sheet(site.store, task, folder / name, disputes=disputes, person=person)
        activity.record(site.store, user.name, "sheet.export", task.id, rows=rows)
        return download((folder / name).read_bytes(), name)


@router.post("/tasks/{task_id}/sheet")
def take_sheet(site: CurrentSite, user: Labeller, task_id: str, file: UploadFile, person: Text = "") -> Response:
    """Record a filled sheet. An approver, who may bring anyone's, must say whose it is."""
    if not person.strip() and user.has(Role.APPROVER):
        raise InputError(t("Say who filled in this sheet."))
    task, person = find_task(site.store, task_id), person or user.name
    if not same_person(person, user.name) and not user.has(Role.APPROVER):
        raise HTTPException(403, t("Only an approver may hand in another person's sheet."))
    with uploaded(file) as path:
        taken = hand_in_sheet(site.store, task, path, person, may_arbitrate=user.has(Role.ARBITRATOR))
    activity.record(site.store, user.name, "sheet.import", task.id, person=person, labels=taken.added)
    follow_corrections(site.store, site.readable)
    return go_to(f"/tasks/{task.id}?imported={taken.added}&corrected={taken.corrected}&outdated={taken.outdated}")


@router.post("/tasks/{task_id}/name")
def rename(site: CurrentSite, user: Approver, task_id: str, name: Text) -> Response:
    """Give a task another name."""
    task, name = find_task(site.store, task_id), printable(" ".join(name.split()))
    if not 0 < len(name) <= _LONGEST_NAME:
        raise InputError(t("A task's name has 1 to {limit} characters.", limit=_LONGEST_NAME))
    change_task(site.store, task.id, {"name": name, "phrase": None})
    activity.record(site.store, user.name, "task.rename", task.id, name=name)
    return go_to(f"/tasks/{task.id}")


@router.post("/tasks/{task_id}/state")
def set_state(site: CurrentSite, user: Approver, task_id: str, state: Annotated[TaskState, Form()]) -> Response:
    """Close a calibration task, also leave its labels out of the gold file, or open it again."""
    task = find_task(site.store, task_id)
    if task.kind != "calibration":
        raise InputError(t("Only a calibration task can be closed or left out."))
    change_task(site.store, task.id, {"closed": state != "open", "left_out": state == "left_out"})
    activity.record(site.store, user.name, "task.state", task.id, state=state)
    return go_to(f"/tasks/{task.id}")


def _judge_to_calibrate(site: Site, task: Task) -> str | None:
    """Name the judge that this task's labels can calibrate and tune on this server, if there is one."""
    suite, judge = site.readable(task.suite), next(iter(task.questions.values())).judge
    return judge if task.kind == "calibration" and not task.left_out and suite and judge in suite.judges else None


def _against_the_judge(site: Site, task: Task) -> tuple[dict[int, JudgeVerdict], list[int]]:
    """Return the judge's newest verdicts on the labelled items, and the positions where people scored otherwise."""
    consensus = recorded(site.store, task).consensus
    items = {at: item for at, item in _items(site.store, task.id).items() if at in consensus}
    verdicts = verdicts_on(site.readable(task.suite), task, items.items())
    people = {at: task.questions[item.metric].score(consensus[at].label) for at, item in items.items()}
    differ = [at for at, said in verdicts.items() if None not in (said.score, people[at]) and said.score != people[at]]
    return verdicts, sorted(differ)


@lru_cache(maxsize=4)
def _items(store: Store, task_id: str) -> dict[int, Item]:
    """Read a task's items once, since they never change."""
    return read_items(store, find_task(store, task_id))


@router.get("/tasks/{task_id}/results")
def results(
    request: Request,
    site: CurrentSite,
    user: Reader,
    task_id: str,
    everything: bool = False,
    tag: Tag | None = None,
    number: PageNumber = 1,
) -> Response:
    """Show the settled items. Someone who cannot read runs sees them only once they have none left to label."""
    task, hidden = find_task(site.store, task_id), set[int]()
    if not user.has(*VIEWS):
        offers.require_finished(site.store, task, user.name)
        hidden = _asked_elsewhere(site, user, task)
    known, tags = recorded(site.store, task), read_tags(site.store, task)
    verdicts, disagreements = _against_the_judge(site, task)
    against = [at for at in disagreements if at not in hidden]
    settled = {at: found.first_labels for at, found in known.consensus.items() if found.label and at not in hidden}
    listed = sorted(settled) if everything else [at for at in against if tag in (None, tags.get(at))]
    paired = [set(labels.values()) for labels in settled.values() if len(labels) > 1]
    return page(
        request,
        "results.html",
        task=task,
        settled=len(settled),
        hidden=len(hidden),
        against=len(against),
        agreed=(sum(len(labels) == 1 for labels in paired), len(paired)),
        people=steadiness(known.labels),
        outcomes=task_outcomes(site.store, task, listed[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]),
        verdicts=verdicts,
        unjudged=len(settled.keys() - verdicts.keys()),
        show=show,
        judge=_judge_to_calibrate(site, task),
        chosen_tag=tag,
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
    """Tag a disagreement between people and the judge."""
    task = find_task(site.store, task_id)
    if not user.has(*VIEWS):
        offers.require_finished(site.store, task, user.name)
    if position not in _against_the_judge(site, task)[1]:
        raise InputError(t("People and the judge do not disagree on this item."))
    add_tag(site.store, task.id, position, tag, user.name)
    activity.record(site.store, user.name, "disagreement.tag", task_id, item=position, tag=tag)
    return go_to(f"{back}#item-{position}")
