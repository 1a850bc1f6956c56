"""One item at a time. These pages get only what `blind.show` lets through, and a ticket."""

from dataclasses import fields
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from assay.review.blind import Answer, as_shown, choices, show
from assay.review.offers import (
    BATCH,
    Offer,
    answers_given,
    find_offer,
    label_given,
    next_dispute,
    next_offer,
    offer_again,
    offer_correction,
    submit,
)
from assay.review.queue import run_of_task
from assay.review.records import Grounds, Task
from assay.review.tasks import find_task, read_items, task_outcomes
from assay.service import audit
from assay.service.users import Role, User
from assay.web.access import VIEWS, Arbitrator, Labeller, admit
from assay.web.forms import Number, Text
from assay.web.pages.tasks import progress_for
from assay.web.responses import go_to, page
from assay.web.site import CurrentSite, Site

router = APIRouter()


async def _answer(request: Request) -> Answer:
    form = await request.form()
    return Answer(**{field.name: str(form.get(field.name, "")) for field in fields(Answer)})


@router.get("/tasks/{task_id}/label")
def next_item(
    request: Request, site: CurrentSite, user: Labeller, task_id: str, after: str = "", rest: bool = False
) -> Response:
    task = find_task(site.store, task_id)
    offer = next_offer(site.store, task, user.name)
    return _item_page(request, site, user, task, None if rest else offer, after, resting=rest and offer is not None)


@router.get("/tasks/{task_id}/arbitrate")
def next_disagreement(request: Request, site: CurrentSite, user: Arbitrator, task_id: str, after: str = "") -> Response:
    task = find_task(site.store, task_id)
    return _item_page(request, site, user, task, next_dispute(site.store, task, user.name), after)


@router.post("/tasks/{task_id}/correct")
def correct(request: Request, site: CurrentSite, user: Labeller, task_id: str, ticket: Text) -> Response:
    task = find_task(site.store, task_id)
    offer = offer_correction(site.store, task, _own_offer(site, user, task, ticket))
    return _item_page(request, site, user, task, offer, "", correcting=True)


@router.post("/tasks/{task_id}/relabel")
def relabel(request: Request, site: CurrentSite, user: Labeller, task_id: str, position: Number) -> Response:
    task = find_task(site.store, task_id)
    offer = offer_again(site.store, task, position, user.name, may_arbitrate=user.has(Role.ARBITRATOR))
    return _item_page(request, site, user, task, offer, "", correcting=True)


@router.post("/tasks/{task_id}/answers/{ticket}")
def answer(
    site: CurrentSite, user: Labeller, task_id: str, ticket: str, given: Annotated[Answer, Depends(_answer)]
) -> Response:
    task = find_task(site.store, task_id)
    offer = _own_offer(site, user, task, ticket)
    submit(site.store, task, offer, given)
    if offer.purpose in ("correction", "arbitration"):
        audit.record(site.store, user.name, f"label.{offer.purpose}", task.id, item=offer.position)
    if offer.purpose == "arbitration":
        return go_to(f"/tasks/{task.id}/arbitrate?after={ticket}")
    rest = task.kind != "review" and answers_given(site.store, task, user.name) % BATCH == 0
    return go_to(f"/tasks/{task.id}/label?after={ticket}" + "&rest=true" * rest)


def _own_offer(site: Site, user: User, task: Task, ticket: str) -> Offer:
    offer = find_offer(site.store, task, ticket, user.name)
    if offer.purpose == "arbitration":
        admit(user, (Role.ARBITRATOR,))
    return offer


def _item_page(
    request: Request, site: Site, user: User, task: Task, offer: Offer | None, after: str, *,
    resting: bool = False, correcting: bool = False,
) -> Response:  # fmt: skip
    values = {
        "task": {"id": task.id, "name": task.name, "kind": task.kind, "size": task.size},
        "progress": progress_for(site, user, task),
        "previous": _previous(site, user, task, after),
        "given": answers_given(site.store, task, user.name),
        "batch": BATCH,
    }
    if offer is None:
        return page(
            request,
            "pause.html",
            resting=resting,
            run_id=run_of_task(site.store, task) if user.has(*VIEWS) else None,
            **values,
        )
    item = read_items(site.store, task, [offer.position])[offer.position]
    question = task.questions[item.metric]
    return page(
        request,
        "label.html",
        ticket=offer.ticket,
        shown=show(item, question, offer.swapped),
        rubric=question.rubric,
        choices=choices(question),
        critical=item.case.critical,
        votes=_votes(site, task, offer) if offer.purpose == "arbitration" else None,
        correcting=correcting,
        **values,
    )


def _votes(site: Site, task: Task, offer: Offer) -> list[tuple[str, Grounds]]:
    """What the labellers said, without who they are."""
    [outcome] = task_outcomes(site.store, task, [offer.position])
    votes = [(as_shown(vote.label, offer.swapped), vote.grounds) for vote in outcome.consensus.votes.values()]
    return sorted(votes, key=lambda vote: vote[0])


def _previous(site: Site, user: User, task: Task, ticket: str) -> dict[str, object] | None:
    """The answer just given. In a review, someone who may read the run now also gets the judge's side."""
    offer = find_offer(site.store, task, ticket, user.name) if ticket else None
    if offer is None or (label := label_given(site.store, task, offer)) is None:
        return None
    judge = None
    if task.kind == "review" and user.has(*VIEWS):
        item = read_items(site.store, task, [offer.position])[offer.position]
        agrees = item.judge_score == task.questions[item.metric].score(label.label)
        judge = {"agrees": None if item.judge_score is None else agrees, "finding": item.judge_finding}
    return {"ticket": ticket, "label": as_shown(label.label, offer.swapped), "judge": judge}
