"""Handing out items and taking answers, for many people at once.

An offer is a ticket for one person to answer one item. The browser holds nothing but the ticket, and each ticket
takes one answer, so a form that is sent twice, or again after a crash, is recorded once.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from msgspec import structs

from assay.labels.blind import SEVERITIES, GivenAnswer, read_answer
from assay.labels.consensus import Consensus, check_arbitrator, disputes_for, reach_consensus
from assay.labels.records import Label, Purpose, Task
from assay.labels.tasks import add_label, read_items, read_labels, recorded
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.people import person_key, same_person
from assay.store import Store
from assay.store.labelling import Connection, Offer, add_offer, arbitrators, is_answered, open_offers, read_offer

BATCH = 20
REPEAT_EVERY = 10
REPEAT_GAP = 5
"""A repeat is of an item at least this many answers back."""
LEASE = timedelta(minutes=10)
"""An unanswered offer keeps its item from other people for this long."""


def _make_offer(
    connection: Connection, task: Task, position: int, person: str, purpose: Purpose, swapped: bool | None = None
) -> Offer:
    swapped = bool(secrets.randbits(1)) if swapped is None else swapped
    return add_offer(connection, Offer(secrets.token_hex(16), task.id, position, person, purpose, swapped))


def _answered(store: Store, connection: Connection | None, task: Task, person: str) -> list[Label]:
    given = recorded(store, task, connection).labels
    return [label for label in given if label.purpose in ("label", "repeat") and same_person(label.person, person)]


def answers_given(store: Store, task: Task, person: str) -> int:
    """Count the items and repeats that this person has answered."""
    return len(_answered(store, None, task, person))


def items_left(store: Store, task: Task, person: str) -> list[int]:
    """List the positions that this person could still be asked to label."""
    with store.reading() as connection:
        return list(_items_left(store, connection, task, person))


def _items_left(store: Store, connection: Connection, task: Task, person: str) -> Iterator[int]:
    if task.closed:
        return
    # Whoever began with arbitrating has seen other people's labels, and would no longer label blind.
    arbitrates = any(same_person(name, person) for name in arbitrators(connection, task.id))
    if arbitrates and not _answered(store, connection, task, person):
        return
    consensus = recorded(store, task, connection).consensus
    for position in (at for at in range(task.size) if at not in task.skipped):
        found = consensus.get(position)
        if not found or not (len(found.votes) >= task.labellers or found.arbitration or found.vote_of(person)):
            yield position


def require_finished(store: Store, task: Task, person: str) -> None:
    """Refuse to show other people's labels to someone who has items of this task left to label."""
    if left := items_left(store, task, person):
        problem = t(
            "Items that you can still label: {count}. Other people's labels and the judge's verdicts "
            "stay hidden from you until none is left.",
            count=len(left),
        )
        raise InputError(problem)


def next_offer(store: Store, task: Task, person: str) -> Offer | None:
    """Offer this person their next item, or return None if none is left for them."""
    if task.closed:
        return None
    with store.writing(exclusive=True) as connection:
        held = open_offers(connection, task.id, LEASE)
        for offer in held:
            if offer.person == person and offer.purpose in ("label", "repeat") and offer.position not in task.skipped:
                return offer
        position = _next_position(store, connection, task, person, held)
        if position is None:
            return None
        answered = _answered(store, connection, task, person)
        # A review is meant to take minutes, and shows the judge's reason, after which no repeat would be blind.
        if task.kind != "review" and len(answered) % REPEAT_EVERY == REPEAT_EVERY - 1:
            repeated = {row.position for row in answered if row.purpose == "repeat"}
            earlier = [row.position for row in answered[:-REPEAT_GAP] if row.position not in repeated]
            return _make_offer(connection, task, secrets.choice(earlier), person, "repeat")
        return _make_offer(connection, task, position, person, "label")


def _next_position(store: Store, connection: Connection, task: Task, person: str, held: list[Offer]) -> int | None:
    consensus, holders = recorded(store, task, connection).consensus, defaultdict(set)
    for offer in held:
        if offer.purpose == "label":
            holders[offer.position].add(person_key(offer.person))
    for position in _items_left(store, connection, task, person):
        voters = map(person_key, consensus[position].votes) if position in consensus else ()
        if len({*holders[position], *voters} - {person_key(person)}) < task.labellers:
            return position
    return None


def next_dispute(store: Store, task: Task, person: str) -> Offer | None:
    """Offer an item on which two other people disagree. Someone who has begun labelling must finish first."""
    if answers_given(store, task, person):
        require_finished(store, task, person)
    with store.writing(exclusive=True) as connection:
        disputes = disputes_for(recorded(store, task, connection).consensus, person)
        held = [offer for offer in open_offers(connection, task.id, LEASE) if offer.purpose == "arbitration"]
        own = next((offer for offer in held if offer.person == person), None)
        if own and own.position in disputes:
            return own
        free = disputes - {offer.position for offer in held}
        return _make_offer(connection, task, min(free), person, "arbitration") if free else None


def find_offer(store: Store, task: Task, ticket: str, person: str) -> Offer:
    """Read the offer that was made to this person under this ticket, or raise NotFoundError."""
    return read_offer(store, task.id, ticket, person)


def _consensus_on(connection: Connection, task: Task, position: int) -> Consensus:
    return reach_consensus(read_labels(connection, task, position=position).values(), task.labellers)[position]


def label_given(store: Store, task: Task, offer: Offer) -> Label | None:
    """Return this person's latest word on the offer's item, or None if the offer is unanswered."""
    with store.reading() as connection:
        return _latest_word(connection, task, offer) if is_answered(connection, offer) else None


def _latest_word(connection: Connection, task: Task, offer: Offer) -> Label | None:
    given = reversed(read_labels(connection, task, position=offer.position).values())
    own = (label for label in given if same_person(label.person, offer.person))
    return next((label for label in own if (label.purpose == "repeat") == (offer.purpose == "repeat")), None)


def label_to_correct(store: Store, task: Task, offer: Offer) -> Label | None:
    """Return the label that an answer to this offer would replace, so that its grounds can be kept."""
    with store.reading() as connection:
        if offer.purpose != "arbitration":
            return None if offer.purpose == "label" else _latest_word(connection, task, offer)
        deciding = _consensus_on(connection, task, offer.position).deciding
    earlier = max(deciding, key=lambda label: SEVERITIES.index(label.grounds.severity), default=None)
    if earlier is None or same_person(earlier.person, offer.person):
        return earlier
    # An arbitrator gives a reason of their own.
    return structs.replace(earlier, grounds=structs.replace(earlier.grounds, reason=""))


def offer_correction(store: Store, task: Task, earlier: Offer) -> Offer:
    """Offer an answered item again, the same way round. An arbitration or a repeat is corrected by another."""
    if label_given(store, task, earlier) is None:
        return earlier
    purpose: Purpose = "correction" if earlier.purpose == "label" else earlier.purpose
    with store.writing() as connection:
        return _make_offer(connection, task, earlier.position, earlier.person, purpose, earlier.swapped)


def offer_again(store: Store, task: Task, position: int, person: str, may_arbitrate: bool) -> Offer:
    """Offer a labelled item to one of its labellers for a correction, or to someone else for a new arbitration."""
    with store.writing() as connection:
        found = _consensus_on(connection, task, position)
        if not found.vote_of(person) and not (may_arbitrate and found.label):
            raise InputError(t("Only its labellers or an arbitrator can correct this label."))
        purpose: Purpose = "correction" if found.vote_of(person) else "arbitration"
        return _make_offer(connection, task, position, person, purpose)


def submit(store: Store, task: Task, offer: Offer, answer: GivenAnswer) -> bool:
    """Record the answer to an offer, and tell whether it was the first. A form that is sent again changes nothing."""
    item = read_items(store, task, [offer.position])[offer.position]
    label, grounds = read_answer(answer, item, task.questions[item.metric], offer.swapped, offer.purpose)
    with store.writing(exclusive=True) as connection:
        if is_answered(connection, offer):
            return False
        record_label(connection, task, Label(offer.position, offer.person, offer.purpose, label, grounds), offer.ticket)
    return True


def record_label(connection: Connection, task: Task, label: Label, ticket: str | None = None) -> None:
    """Store a label. A person's second word on an item is a correction, however it arrives."""
    found = _consensus_on(connection, task, label.position)
    check_arbitrator(label, found)
    if task.closed and label.purpose == "label" and not found.vote_of(label.person):
        raise InputError(t("This task is closed, and takes no new labels. Reopen it first."))
    if label.purpose == "label" and found.vote_of(label.person):
        label = structs.replace(label, purpose="correction")
    add_label(connection, task.id, label, ticket)
