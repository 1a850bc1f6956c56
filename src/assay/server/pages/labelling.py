"""The pages of labelling tasks: drawing one, its progress, sheets and results, and labelling its items."""

from collections import Counter
from dataclasses import fields, replace
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response, UploadFile

from assay.labels import offers
from assay.labels.blind import GivenAnswer, as_answer, as_shown, choices, show
from assay.labels.consensus import steadiness
from assay.labels.drawing import DEFAULT_SIZE, draw_from_file, draw_from_run
from assay.labels.gold import judge_disagreements, read_tags, tag_disagreement
from assay.labels.records import Grounds, Item, Tag, Task
from assay.labels.review.queue import follow_corrections, queues_of, run_of_task
from assay.labels.sheets import HandedIn, export_sheet, hand_in_sheet
from assay.labels.tasks import Progress, find_task, list_tasks, read_items, recorded, task_outcomes, task_progress
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.people import same_person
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
from assay.server.site import LABELS, VIEWS, Approver, Arbitrator, CurrentSite, Labeller, Site, admit, page_user
from assay.store import activity
from assay.store.labelling import Offer
from assay.store.reviews import find_run, newest_report
from assay.store.users import Role, User

router = APIRouter()

SheetFormat = Literal["xlsx", "csv"]
Member = Annotated[User, Depends(page_user(*VIEWS, *LABELS))]
Reader = Annotated[User, Depends(page_user(*VIEWS, Role.ARBITRATOR))]
Tagger = Annotated[User, Depends(page_user(Role.APPROVER, Role.ARBITRATOR))]


_RUN_COOKIE = "assay_run"


def _run_behind(request: Request, site: Site, task: Task) -> str:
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


def _progress_for(site: Site, user: User, task: Task) -> Progress:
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
    rows = [(task, _progress_for(site, user, task)) for task in found[:PAGE_SIZE]]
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
    run_id = _run_behind(request, site, task)
    response = page(
        request,
        "task.html",
        task=task,
        progress=_progress_for(site, user, task),
        given=offers.answers_given(site.store, task, user.name),
        run_id=run_id,
        imported=None if imported is None else HandedIn(imported, corrected, outdated),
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


@router.get("/tasks/{task_id}/results")
def results(
    request: Request, site: CurrentSite, user: Reader, task_id: str, everything: bool = False, number: PageNumber = 1
) -> Response:
    """Show the settled items. Someone who cannot read runs sees them only once they have none left to label."""
    task, hidden = find_task(site.store, task_id), set[int]()
    if not user.has(*VIEWS):
        offers.require_finished(site.store, task, user.name)
        hidden = _asked_elsewhere(site, user, task)
    known, tags = recorded(site.store, task), read_tags(site.store, task)
    against = [at for at in judge_disagreements(site.store, task) if at not in hidden]
    settled = {at: found.first_labels for at, found in known.consensus.items() if found.label and at not in hidden}
    listed = sorted(settled) if everything else against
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
    tag_disagreement(site.store, task, position, tag, user.name)
    activity.record(site.store, user.name, "disagreement.tag", task_id, item=position, tag=tag)
    return go_to(f"{back}#item-{position}")


# The pages below show one item at a time. They get only what `blind.show` lets through, and a ticket.


async def _typed(request: Request) -> dict[str, str]:
    form = await request.form()
    return {field.name: str(form[field.name]) for field in fields(GivenAnswer) if field.name in form}


@router.get("/tasks/{task_id}/label")
def next_item(
    request: Request, site: CurrentSite, user: Labeller, task_id: str, after: str = "", rest: bool = False,
    ticket: str = "",
) -> Response:  # fmt: skip
    """Show this person's next item, or the one that `ticket` offers them for a correction."""
    task = find_task(site.store, task_id)
    if ticket:
        offer = _own_offer(site, user, task, ticket)
        return (
            _go_on(site, task, offer)
            if offers.label_given(site.store, task, offer)
            else _item_page(request, site, user, task, offer, "")
        )
    found = offers.next_offer(site.store, task, user.name)
    return _item_page(request, site, user, task, None if rest else found, after, resting=rest and found is not None)


@router.get("/tasks/{task_id}/arbitrate")
def next_disagreement(request: Request, site: CurrentSite, user: Arbitrator, task_id: str, after: str = "") -> Response:
    """Show an arbitrator the next item on which people disagree."""
    task = find_task(site.store, task_id)
    return _item_page(request, site, user, task, offers.next_dispute(site.store, task, user.name), after)


@router.post("/tasks/{task_id}/correct")
def correct(site: CurrentSite, user: Labeller, task_id: str, ticket: Text) -> Response:
    """Offer the item that this person has just answered again."""
    task = find_task(site.store, task_id)
    offer = offers.offer_correction(site.store, task, _own_offer(site, user, task, ticket))
    return go_to(f"/tasks/{task.id}/label?ticket={offer.ticket}")


@router.post("/tasks/{task_id}/relabel")
def relabel(site: CurrentSite, user: Labeller, task_id: str, position: Number) -> Response:
    """Offer a labelled item for a correction, or for a new arbitration, which shows other people's labels."""
    task, arbitrator = find_task(site.store, task_id), user.has(Role.ARBITRATOR)
    found = recorded(site.store, task).consensus.get(position)
    if arbitrator and not user.has(*VIEWS) and not (found and found.vote_of(user.name)):
        offers.require_finished(site.store, task, user.name)
    offer = offers.offer_again(site.store, task, position, user.name, may_arbitrate=arbitrator)
    return go_to(f"/tasks/{task.id}/label?ticket={offer.ticket}")


@router.post("/tasks/{task_id}/answers/{ticket}")
def answer(
    request: Request, site: CurrentSite, user: Labeller, task_id: str, ticket: str,
    typed: Annotated[dict[str, str], Depends(_typed)],
) -> Response:  # fmt: skip
    """Record an answer. A correction keeps the grounds for which its form has no field."""
    task = find_task(site.store, task_id)
    offer = _own_offer(site, user, task, ticket)
    earlier = offers.label_to_correct(site.store, task, offer)
    given = replace(as_answer(earlier, offer.swapped) if earlier else GivenAnswer(""), **{"label": ""} | typed)
    try:
        is_new = offers.submit(site.store, task, offer, given)
    except InputError as error:
        return _item_page(request, site, user, task, offer, "", refused=(given, str(error)))
    if is_new and offer.purpose in ("correction", "arbitration"):
        activity.record(site.store, user.name, f"label.{offer.purpose}", task.id, item=offer.position)
    follow_corrections(site.store, site.readable)
    return _go_on(site, task, offer)


def _go_on(site: Site, task: Task, answered: Offer) -> Response:
    if answered.purpose == "arbitration":
        return go_to(f"/tasks/{task.id}/arbitrate?after={answered.ticket}")
    rest = task.kind != "review" and offers.answers_given(site.store, task, answered.person) % offers.BATCH == 0
    return go_to(f"/tasks/{task.id}/label?after={answered.ticket}" + "&rest=true" * rest)


def _own_offer(site: Site, user: User, task: Task, ticket: str) -> Offer:
    offer = offers.find_offer(site.store, task, ticket, user.name)
    if offer.purpose == "arbitration":
        admit(user, (Role.ARBITRATOR,))
    return offer


def _item_page(
    request: Request, site: Site, user: User, task: Task, offer: Offer | None, after: str, *,
    resting: bool = False, refused: tuple[GivenAnswer, str] | None = None,
) -> Response:  # fmt: skip
    values = {
        "task": {"id": task.id, "name": task.name, "kind": task.kind, "size": task.size},
        "progress": _progress_for(site, user, task),
        "previous": _previous(site, user, task, after),
        "given": offers.answers_given(site.store, task, user.name),
        "batch": offers.BATCH,
    }
    if offer is None:
        return page(
            request,
            "pause.html",
            resting=resting,
            run_id=_run_behind(request, site, task) if user.has(*VIEWS) else None,
            **values,
        )
    item = read_items(site.store, task, [offer.position])[offer.position]
    question = task.questions[item.metric]
    earlier = offers.label_to_correct(site.store, task, offer)
    filled, problem = refused or (as_answer(earlier, offer.swapped) if earlier else GivenAnswer(""), "")
    return page(
        request,
        "label.html",
        400 if refused else 200,
        ticket=offer.ticket,
        shown=show(item, question, offer.swapped),
        rubric=question.rubric,
        choices=choices(question),
        critical=item.case.critical,
        votes=_votes(site, task, offer) if offer.purpose == "arbitration" else None,
        correcting=earlier is not None,
        filled=filled,
        problem=problem,
        **values,
    )


def _votes(site: Site, task: Task, offer: Offer) -> list[tuple[str, Grounds]]:
    """List what the labellers said, without who they are."""
    [outcome] = task_outcomes(site.store, task, [offer.position])
    votes = [(as_shown(vote.label, offer.swapped), vote.grounds) for vote in outcome.consensus.votes.values()]
    return sorted(votes, key=lambda vote: vote[0])


def _previous(site: Site, user: User, task: Task, ticket: str) -> dict[str, object] | None:
    """Describe the answer just given. In a review, someone who may read the run now also gets the judge's side."""
    offer = offers.find_offer(site.store, task, ticket, user.name) if ticket else None
    if offer is None or (label := offers.label_given(site.store, task, offer)) is None:
        return None
    judge = None
    if task.kind == "review" and user.has(*VIEWS):
        item = read_items(site.store, task, [offer.position])[offer.position]
        agrees = item.judge_score == task.questions[item.metric].score(label.label)
        judge = {"agrees": None if item.judge_score is None else agrees, "finding": item.judge_finding}
    return {"ticket": ticket, "label": as_shown(label.label, offer.swapped), "judge": judge}
