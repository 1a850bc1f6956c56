"""Labelling one item at a time. These pages get only what `blind.show` lets through, and a ticket."""

from dataclasses import fields, replace
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from msgspec import structs

from assay.gate.metric import worst_verdict
from assay.labels import offers
from assay.labels.blind import GivenAnswer, as_answer, as_shown, choices, show
from assay.labels.records import Grounds, Task
from assay.labels.review.outlook import Outlook
from assay.labels.review.queue import follow_corrections, refresh_queue
from assay.labels.tasks import find_task, read_items, recorded, task_outcomes
from assay.records.errors import InputError
from assay.report.view import Line, metric_lines
from assay.server.pages.common import (
    Number,
    Text,
    go_to,
    page,
)
from assay.server.pages.tasks import progress_for, run_behind
from assay.server.site import VIEWS, Arbitrator, CurrentSite, Labeller, Site, admit
from assay.store import activity
from assay.store.labelling import Offer
from assay.store.users import Role, User

router = APIRouter()


async def _typed(request: Request) -> dict[str, str]:
    form = await request.form()
    return {field.name: str(form[field.name]) for field in fields(GivenAnswer) if field.name in form}


@router.get("/tasks/{task_id}/label")
def next_item(
    request: Request, site: CurrentSite, user: Labeller, task_id: str, after: str = "", rest: bool = False,
    ticket: str = "",
) -> Response:  # fmt: skip
    """Show this person's next item, or the one that `ticket` offers them for a correction."""
    task, outlook = _up_to_date(request, site, find_task(site.store, task_id))
    if ticket:
        offer = _own_offer(site, user, task, ticket)
        return (
            _go_on(site, task, offer)
            if offers.label_given(site.store, task, offer)
            else _item_page(request, site, user, task, offer, "", outlook)
        )
    found = offers.next_offer(site.store, task, user.name)
    return _item_page(
        request, site, user, task, None if rest else found, after, outlook, resting=rest and found is not None
    )


@router.get("/tasks/{task_id}/arbitrate")
def next_disagreement(request: Request, site: CurrentSite, user: Arbitrator, task_id: str, after: str = "") -> Response:
    """Show an arbitrator the next item on which people disagree."""
    task, outlook = _up_to_date(request, site, find_task(site.store, task_id))
    return _item_page(request, site, user, task, offers.next_dispute(site.store, task, user.name), after, outlook)


def _up_to_date(request: Request, site: Site, task: Task) -> tuple[Task, Outlook | None]:
    if task.kind != "review":
        return task, None
    return refresh_queue(site.store, task, run_behind(request, site, task), site.readable(task.suite))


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
    request: Request, site: Site, user: User, task: Task, offer: Offer | None, after: str,
    outlook: Outlook | None = None, *, resting: bool = False, refused: tuple[GivenAnswer, str] | None = None,
) -> Response:  # fmt: skip
    left = offers.items_left(site.store, task, user.name)
    # The interval is a result of the run, which not every labeller may see.
    shown = outlook if user.has(*VIEWS) else None
    values = {
        "left": len(left),
        "likely": min(outlook.readings if outlook and task.labellers == 1 else len(left), len(left)),
        "outlook": shown,
        "lines": _intervals(task, shown),
        "task": {"id": task.id, "name": task.name, "kind": task.kind, "size": task.size, "labellers": task.labellers},
        "progress": progress_for(site, user, task),
        "previous": _previous(site, user, task, after, left),
        "given": offers.answers_given(site.store, task, user.name),
        "batch": offers.BATCH,
    }
    if offer is None:
        return page(
            request,
            "pause.html",
            resting=resting,
            run_id=run_behind(request, site, task) if user.has(*VIEWS) else None,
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


def _intervals(task: Task, outlook: Outlook | None) -> list[Line]:
    """Return the estimates that this queue's labels move. Those that pass are left out while another does not."""
    if outlook is None:
        return []
    lines = []
    for line in metric_lines(outlook.report):
        results = outlook.report.metrics[line.metric].thresholds if line.metric in task.questions else []
        if verdicts := [result.verdict for result in results if (result.kind == "max_drop") == line.is_change]:
            label = f"{line.metric} · {line.label}" if line.label != line.metric else line.label
            lines.append(structs.replace(line, label=label, verdict=worst_verdict(verdicts)))
    return [line for line in lines if line.verdict != "PASS"] or lines


def _votes(site: Site, task: Task, offer: Offer) -> list[tuple[str, Grounds]]:
    """List what the labellers said, without who they are."""
    [outcome] = task_outcomes(site.store, task, [offer.position])
    votes = [(as_shown(vote.label, offer.swapped), vote.grounds) for vote in outcome.consensus.votes.values()]
    return sorted(votes, key=lambda vote: vote[0])


def _previous(site: Site, user: User, task: Task, ticket: str, left: list[int]) -> dict[str, object] | None:
    """Describe the answer just given. In a review, someone who may read the run now also gets the judge's side."""
    offer = offers.find_offer(site.store, task, ticket, user.name) if ticket else None
    if offer is None or (label := offers.label_given(site.store, task, offer)) is None:
        return None
    judge = None
    if task.kind == "review" and user.has(*VIEWS):
        items = read_items(site.store, task, [offer.position, *left])
        item = items[offer.position]
        agrees = item.judge_score == task.questions[item.metric].score(label.label)
        # The judge's verdict on one answer of a flagged pair would give away its verdict on the other.
        if not any(items[at].key[:2] == item.key[:2] for at in left):
            judge = {"agrees": None if item.judge_score is None else agrees, "finding": item.judge_finding}
    return {"ticket": ticket, "label": as_shown(label.label, offer.swapped), "judge": judge}
