"""How steady each labeller is, from the items that they were shown twice."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from assay.labels.records import Label
from assay.records.people import person_key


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
