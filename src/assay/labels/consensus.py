"""From everything that people recorded to each item's final label, and to how steady each labeller is."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from assay.labels.records import Label
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.people import person_key, same_person


@dataclass
class Consensus:
    needed: int
    votes: dict[str, Label] = field(default_factory=dict)
    """Each person's label, with their corrections applied, under the first spelling of their name."""
    first_labels: dict[str, str] = field(default_factory=dict)
    """What each person said at first sight, which is what their agreement is measured on."""
    arbitration: Label | None = None

    def vote_of(self, person: str) -> Label | None:
        """Return this person's label, however their name was spelled on it."""
        return next((vote for name, vote in self.votes.items() if same_person(name, person)), None)

    def in_place_of(self, label: Label) -> Label | None:
        """Return what a new label would replace: the arbitration, or its person's own label."""
        return self.arbitration if label.purpose == "arbitration" else self.vote_of(label.person)

    @cached_property
    def disputed(self) -> bool:
        return self.arbitration is None and len({vote.label for vote in self.votes.values()}) > 1

    @property
    def deciding(self) -> list[Label]:
        """List the records that the final label rests on. There are none while the item is open."""
        if self.arbitration:
            return [self.arbitration]
        return [] if self.disputed or len(self.votes) < self.needed else list(self.votes.values())

    @cached_property
    def label(self) -> str | None:
        return next((label.label for label in self.deciding), None)


def disputes_for(consensus: Mapping[int, Consensus], person: str) -> set[int]:
    """Return the positions on which people disagree and which this person did not label."""
    return {at for at, found in consensus.items() if found.disputed and not found.vote_of(person)}


def check_arbitrator(label: Label, consensus: Consensus) -> None:
    """Refuse an arbitration by one of the item's labellers, or of an item that nobody labelled."""
    if label.purpose != "arbitration":
        return
    if consensus.vote_of(label.person):
        raise InputError(t("{person} labelled this item, so someone else must arbitrate it.", person=label.person))
    if not consensus.votes:
        raise InputError(t("An arbitration needs the labels that it settles."))


def reach_consensus(labels: Iterable[Label], needed: int) -> defaultdict[int, Consensus]:
    """Work out each position's consensus from labels in the order that they were recorded."""
    found: defaultdict[int, Consensus] = defaultdict(lambda: Consensus(needed))
    for label in labels:
        consensus = found[label.position]
        if label.purpose == "arbitration":
            consensus.arbitration = label
        elif label.purpose != "repeat":
            name = next((name for name in consensus.votes if same_person(name, label.person)), label.person)
            consensus.votes[name] = label
            consensus.first_labels.setdefault(name, label.label)
    for consensus in found.values():
        # An older store can hold an arbitration that a labeller gave under another spelling. It settles nothing.
        if (ruling := consensus.arbitration) and consensus.vote_of(ruling.person):
            consensus.arbitration = None
    return found


@dataclass
class Steadiness:
    labels: int = 0
    corrections: int = 0
    repeats: dict[int, bool] = field(default_factory=dict)
    """Whether each repeated item got the same label as the first time, in the order of the repeats."""

    @property
    def halves(self) -> tuple[list[bool], list[bool]]:
        """Split the repeats in two. Fatigue shows as a second half that is worse than the first."""
        same = list(self.repeats.values())
        middle = (len(same) + 1) // 2
        return same[:middle], same[middle:]


def steadiness(labels: Iterable[Label]) -> dict[str, Steadiness]:
    """Count each person's labels, corrections and repeats, under the first spelling of their name."""
    found: dict[str, Steadiness] = defaultdict(Steadiness)
    names: dict[str, str] = {}
    said: dict[tuple[str, int], str] = {}
    for label in labels:
        name = names.setdefault(person_key(label.person), label.person)
        if label.purpose == "repeat":
            found[name].repeats[label.position] = said[name, label.position] == label.label
        elif label.purpose != "arbitration":
            said[name, label.position] = label.label
            found[name].labels += label.purpose == "label"
            found[name].corrections += label.purpose == "correction"
    return dict(sorted(found.items()))
